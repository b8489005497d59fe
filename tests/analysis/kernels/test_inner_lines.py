"""Under one line of the user's, the report goes on to the library's lines that differ."""

import harness
import pytest
from synthetic import SCRIPT, BlockedOn, Frame, Process

US, MS = 1_000, 1_000_000
PACKAGES = "/env/lib/python3.12/site-packages"
LOOP = f"{PACKAGES}/chat/generation/utils.py"
MODEL = f"{PACKAGES}/chat/models/tiny.py"

GENERATE = (Frame(LOOP, 100, "Mixin.generate"), Frame(SCRIPT, 7))
ITEM = Frame(f"{PACKAGES}/torch/_tensor.py", 1, "Tensor.item")
LINEAR = Frame(f"{PACKAGES}/torch/nn/modules/linear.py", 134, "Linear.forward")


def generating(host_ms=0, **options):
    process, at = Process(**options), 0
    for _ in range(10):
        for line, ends in (40, 9 * MS), (41, 10 * MS):
            stack = (LINEAR, Frame(MODEL, line, "Layer.forward"), *GENERATE)
            process.launch("gemm", at + line * 10 * US, ends=at + ends, site=stack)
        process.sync_stream(
            at + MS, at + 10 * MS + 5 * US, site=(ITEM, Frame(LOOP, 200), *GENERATE)
        )
        at += 11 * MS
        if host_ms:
            stack = (Frame(LOOP, 300), *GENERATE)
            process.sample(
                at - MS + 10 * US, at + host_ms * MS, site=stack, blocked_on=BlockedOn.SLEEP
            )
            at += host_ms * MS
    return process


def inner_ms(item):
    return {line["site"]["line"]: round(line["ns"] / MS) for line in item["inner_lines"]}


def text(folder):
    return " ".join(harness.execute(harness.STALLBLAME, "report", folder).stdout.split())


def test_a_stall_its_causes_and_the_kernels_keep_their_site_and_name_the_lines_inside(tmp_path):
    result = harness.report(generating().write(tmp_path))
    stall = result["stalls"][0]
    cause, (kernel,) = stall["causes"][0], result["kernels"]
    assert stall["site"]["line"] == cause["site"]["line"] == kernel["site"]["line"] == 7
    assert inner_ms(stall) == {200: 90}
    assert stall["inner_lines"][0]["via"] == "Tensor.item"
    assert inner_ms(cause) == {40: 80, 41: 10}
    assert inner_ms(kernel) == {40: 86, 41: 10}
    assert [group["inner"]["line"] for group in result["kernel_summary"]["by_line"]] == [40, 41]
    verdict = result["verdict"]
    assert (verdict["site"]["line"], verdict["inner"]["line"]) == (7, 200)
    assert "at a.py:7 (in Tensor.item at chat/generation/utils.py:200)" in verdict["text"]
    assert "chiefly launched at chat/models/tiny.py:40" in verdict["text"]
    assert "inside the library: 90.0 ms in Tensor.item at chat/generation/utils.py:200" in text(
        tmp_path
    )


def test_idle_time_names_the_line_inside(tmp_path):
    result = harness.report(generating(host_ms=50).write(tmp_path))
    line = result["idle_by_line"][0]
    assert line["site"]["line"] == 7
    assert line["inner_lines"][0]["site"]["line"] == result["verdict"]["inner"]["line"] == 300
    assert line["inner_lines"][0]["ns"] == pytest.approx(9 * 51 * MS, rel=0.02)
    assert "generation/utils.py:300" in result["verdict"]["text"]


def test_ranks_add_up(tmp_path):
    for rank in range(2):
        generating(host_ms=50, pid=rank + 1, rank=rank, world_size=2).write(tmp_path)
    result = harness.report(tmp_path)
    assert inner_ms(result["stalls"][0]) == {200: 180}
    assert inner_ms(result["stalls"][0]["causes"][0]) == {40: 160, 41: 20}
    assert inner_ms(result["idle_by_line"][0])[300] == pytest.approx(2 * 9 * 51, rel=0.02)


@pytest.mark.parametrize(
    ("file", "is_named"),
    [
        (f"{PACKAGES}/timm/models/resnet.py", True),
        (f"{PACKAGES}/torch/nn/modules/transformer.py", True),
        (f"{PACKAGES}/torch/optim/adam.py", False),
        (f"{PACKAGES}/accelerate/optimizer.py", False),
        (f"{PACKAGES}/lightning/pytorch/strategies/strategy.py", False),
        ("/env/lib/python3.12/contextlib.py", False),
        ("/tmp/torchinductor_me/ab/code.py", False),
        ("<eval_with_key>.3", False),
    ],
)
def test_tools_are_passed_over(tmp_path, file, is_named):
    process = Process()
    process.launch("k", 0, ends=MS, site=(Frame(file, 50), Frame(SCRIPT, 7)))
    (kernel,) = harness.report(process.write(tmp_path))["kernels"]
    assert inner_ms(kernel) == ({50: 1} if is_named else {})


def test_own_and_skip_move_the_boundary(tmp_path):
    stall = harness.report(generating().write(tmp_path / "a"), "--own", f"{PACKAGES}/chat")[
        "stalls"
    ][0]
    assert (stall["site"]["line"], stall["inner_lines"]) == (200, [])
    process = Process()
    process.launch("k", 0, ends=MS, site=(Frame("/app/vendored/x.py", 50), Frame(SCRIPT, 7)))
    (kernel,) = harness.report(process.write(tmp_path / "b"), "--skip", "/app/vendored")["kernels"]
    assert (kernel["site"]["line"], inner_ms(kernel)) == (7, {50: 1})


def test_an_import_has_no_inner_lines(tmp_path):
    process = Process()
    for at in 0, 100 * MS:
        process.launch("k", at, ends=at + MS)
    stack = Frame(MODEL, 8), Frame("<frozen importlib._bootstrap>", 1), Frame(SCRIPT, 7)
    process.sample(MS, 100 * MS, site=stack)
    line = harness.report(process.write(tmp_path))["idle_by_line"][0]
    assert (line["activity"], line["inner_lines"]) == ("import", [])


def test_a_hang_names_the_line_inside(tmp_path):
    process = Process()
    process.launch("k", 0, site=GENERATE)
    process.sync_stream(MS, None, site=(ITEM, Frame(LOOP, 200), *GENERATE))
    process.heartbeat(900 * MS)
    result = harness.report(process.write(tmp_path, end=None))
    assert result["waiting"][0]["inner"]["line"] == 200
    assert "at a.py:7 (at chat/generation/utils.py:200)" in result["verdict"]["text"]
