"""stallblame check"""

import json
import re

import harness
import pytest
from edited_program import Version
from harness import MS, STALLBLAME, US
from synthetic import Memory, Process
from synthetic.things import NativeFrame


def check(*words, **options):
    """The exit code, each violation as (file, line, rule), and stderr."""
    done = harness.execute(STALLBLAME, "check", *words, **options)
    lines = [re.fullmatch(r"(.+?):(\d+): .+ \[([\w-]+)\]", s) for s in done.stdout.splitlines()]
    assert all(lines), done.stdout
    assert bool(lines) == (done.returncode == 1), done
    return done.returncode, [(m[1], int(m[2]), m[3]) for m in lines], done.stderr


def lines_of(*words):
    code, violations, stderr = check(*words)
    assert code < 2, stderr
    return [line for _, line, _ in violations]


def two_waits(**options):
    """100 ms of stalls in a run of 200 ms, without start-up."""
    program = Version(startup=300 * MS, **options).launch(10, "k", 70 * MS).copy(11)
    return program.inside("train", nvtx="step").launch(20, "m", 30 * MS).sync(21).compute(98 * MS)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--budget 101ms", []),
        ("--budget 99ms", [11]),
        ("--budget 51%", []),
        ("--budget 49%", [11]),
        ("--budget 31ms --range step", []),
        ("--budget 29ms --range step", [21]),
        ("--max-stall 71ms", []),
        ("--max-stall 0.05s", [11]),
        ("--max-stall 10%", [11, 21]),
    ],
)
def test_limits_leave_start_up_out(tmp_path, saved, flags, expected):
    run = two_waits().save(tmp_path / "a.json") if saved else two_waits().write(tmp_path)
    assert lines_of(*flags.split(), run) == expected


def test_a_saved_site_that_is_partly_in_the_range_counts_in_part(tmp_path):
    program = Version().launch(10, "k", 90 * MS).sync(11)
    report = program.inside(nvtx="step").launch(10, "k", 10 * MS).sync(11).save(tmp_path / "a.json")
    assert lines_of("--range", "step", "--budget", "9ms", report) == [11]
    code, _, stderr = check("--range", "step", "--budget", "11ms", report)
    assert code == 0
    assert "in proportion" in stderr


def test_a_share_is_of_the_range_and_is_refused_where_that_is_unknown(tmp_path):
    folder, flags = two_waits().write(tmp_path / "rec"), ["--range", "step", "--budget", "50%"]
    assert lines_of(*flags, folder) == [21]
    (tmp_path / "step.json").write_text(json.dumps(harness.report("--range", "step", folder)))
    assert lines_of(*flags, tmp_path / "step.json") == [21]
    code, _, stderr = check(*flags, two_waits().save(tmp_path / "whole.json"))
    assert (code, "save it with --range" in stderr) == (2, True)


@pytest.mark.parametrize("criterion", ["--max-stall", "--budget"])
def test_a_call_that_never_returned_counts(tmp_path, criterion):
    process = Process()
    process.launch("stuck", MS, site=10)
    process.sync_context(2 * MS, None, site=11)
    process.heartbeat(302 * MS)
    folder = process.write(tmp_path, end=None)
    assert lines_of("--allow-incomplete", criterion, "290ms", folder) == [11]
    assert lines_of("--allow-incomplete", criterion, "310ms", folder) == []


def test_forbidden_findings_fail_but_for_innocent_ones(tmp_path):
    report = harness.report(two_waits().write(tmp_path / "rec"))
    report["findings"] = [
        {"rule": rule, "site": {"file": "/a.cu", "line": line}, "fix": "Fix it.", "innocent": fine}
        for line, (rule, fine) in enumerate(
            [("row-copies", False), ("avoidable-sync", True), ("small-launch", False)], 1
        )
    ] + [{"rule": "shared-gpu", "site": None, "fix": "Run alone."}]
    path = tmp_path / "report.json"
    path.write_text(json.dumps(report))
    assert lines_of("--forbid", "avoidable-sync,element-copies", path) == []
    assert lines_of("--forbid", "row-copies, zero-copy", "--forbid=small-launch", path) == [1, 3]
    assert check("--forbid", "shared-gpu", path)[1] == [("(run)", 0, "shared-gpu")]


def test_every_rule_that_the_analysis_names_can_be_forbidden():
    sources = "".join(p.read_text() for p in (harness.SOURCE / "src/analysis").rglob("*.c"))
    rules = set(re.findall(r'(?:sb_add_finding\([^,;]+,|#define RULE)\s+"([\w-]+)"', sources))
    assert rules
    assert rules <= set(harness.execute(STALLBLAME, "check", "--help").stdout.split())


def new_lines(tmp_path, before, after, *flags):
    report, recording = before.save(tmp_path / "a.json"), after.write(tmp_path / "b")
    lines = lines_of(*flags, "--baseline", report, recording)
    assert lines == lines_of(*flags, "--baseline", report.with_suffix(".rec"), recording)
    return lines


def test_moved_lines_in_another_checkout_are_not_new(tmp_path):
    after = Version("/ci/7/a.py").launch(40, "k", 700 * MS).copy(44)
    after.inside("train").launch(51, "m", 30 * MS).launch(52, "more", MS).sync(60)
    assert new_lines(tmp_path, two_waits(), after) == []


def test_a_second_call_like_an_old_one_is_new(tmp_path):
    after = Version().launch(10, "k", 70 * MS).copy(11).inside("train")
    after.launch(20, "new", 30 * MS).sync(21).launch(22, "m", 30 * MS).sync(23)
    assert new_lines(tmp_path, two_waits(), after) == [21]


def test_a_sync_is_judged_by_what_it_is_and_not_by_its_wait(tmp_path):
    idle = Version().launch(10, "k", 10 * US).compute(MS).sync(11)
    busy = Version().launch(10, "k", 500 * MS).sync(11)
    assert new_lines(tmp_path, idle, busy.sync(12)) == [12]


def test_a_copy_that_lost_its_pinned_memory_is_new(tmp_path):
    before = Version().launch(10, "k", 9 * MS)
    before.process.copy(before.now, synchronous=False, destination=Memory.PINNED, site=11)
    after = Version().launch(10, "k", 9 * MS).copy(11, synchronous=False)
    assert new_lines(tmp_path, before.compute(MS).sync(12), after.sync(12)) == [11]


def test_a_sync_in_another_function_does_not_excuse_a_new_one(tmp_path):
    before = Version().launch(10, "k", MS).sync(11).inside("log").launch(20, "m", MS).copy(21)
    after = Version().launch(10, "k", MS).inside("log").launch(20, "m", MS).copy(21).sync(22)
    assert new_lines(tmp_path, before, after) == [22]


def test_new_syncs_outside_the_range_pass(tmp_path):
    after = two_waits().sync(22).inside("save").sync(30)
    assert new_lines(tmp_path, two_waits(), after, "--range", "step") == [22]


@pytest.fixture(scope="module")
def spaced(tmp_path_factory):
    """Two sites break --max-stall 1ms: line 11 in main and line 21 in train."""
    return two_waits(file="/app/my code/a.py").write(tmp_path_factory.mktemp("rec"))


def with_list(tmp_path, recording, content, flags=("--max-stall", "1ms")):
    (tmp_path / "allow").write_bytes(content if isinstance(content, bytes) else content.encode())
    return check(*flags, "--allow", tmp_path / "allow", recording)


@pytest.mark.parametrize(
    "content",
    [
        "a.py:11",
        "# why: see b.py:3\r\n\r\na.py:11\r\n",
        "# old Mac\ra.py:11\r",
        "\ufeffa.py:11\n",
        "# é\r\na.py:11\r\n".encode("utf-16"),
        "\ufeffa.py:11".encode("utf-16-be"),
        "# é\na.py:11".encode("latin-1"),
        " \t a.py : 11 \t max-stall , budget  # fine\n \n",
        "\u00a0a.py:11\u00a0max-stall\u200b\u00a0\n",
        "a.py:11#fine",
        "my code/a.py:11",
        '"./my code/a.py":11',
        "my code\\a.py:11",
        "/app/my code/*.py:11",
        "a.py:main()",
        "*:main() max-stall",
        "a.py:11: max-stall",
    ],
    ids=repr,
)
def test_an_entry_as_people_type_it(tmp_path, spaced, content):
    _, violations, stderr = with_list(tmp_path, spaced, content)
    assert violations == [("/app/my code/a.py", 21, "max-stall")]
    assert "warning" not in stderr


@pytest.mark.parametrize("entry", ["a.py:1", "code/a.py:11", "ba.py:11", "a.py:ain()", "b.py:*"])
def test_an_entry_that_misses_is_warned_of(tmp_path, spaced, entry):
    _, violations, stderr = with_list(tmp_path, spaced, f"\n{entry}\n")
    assert len(violations) == 2
    assert "allow:2: warning" in stderr


def test_an_entry_for_another_rule_neither_allows_nor_warns(tmp_path, spaced):
    _, violations, stderr = with_list(tmp_path, spaced, "a.py:* new-sync")
    assert len(violations) == 2
    assert "warning" not in stderr


def test_pasted_output_allows_its_own_rule_only(tmp_path):
    program = two_waits(file="/app/my code/a.py").launch(30, "k", 9 * MS)
    program.process.sync_stream(program.now, program.busy_until, site=NativeFrame("/gone", 0x99))
    recording = program.compute(10 * MS).write(tmp_path / "rec")
    output = harness.execute(STALLBLAME, "check", "--max-stall", "1ms", recording).stdout
    assert len(output.splitlines()) == 3
    assert with_list(tmp_path, recording, output)[0] == 0
    assert with_list(tmp_path, recording, output, ("--budget", "1ms"))[0] == 1


def test_an_allowed_site_leaves_the_budget(tmp_path, spaced):
    assert with_list(tmp_path, spaced, "a.py:11", ("--budget", "31ms"))[0] == 0
    assert with_list(tmp_path, spaced, "a.py:21", ("--budget", "31ms"))[0] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# ok\r\n\r\na.py\r\n", "allow:3: expected FILE:LINE"),
        ("a.py:11\na.py:1l", "allow:2: expected FILE:LINE"),
        ("a.py:11-14", "allow:1: expected FILE:LINE"),
        ("a.py:99999999999", "allow:1: expected FILE:LINE"),
        ("a.py # see b.py:3", "allow:1: expected FILE:LINE"),
        (":11", "allow:1: no file"),
        ("a.py:11 max-stal", "allow:1: unknown rule 'max-stal'; did you mean 'max-stall'?"),
        ("a.py:11".encode("utf-16-le"), "save it as UTF-8"),
    ],
    ids=range(8),
)
def test_a_bad_entry_is_named(tmp_path, spaced, content, message):
    code, _, stderr = with_list(tmp_path, spaced, content)
    assert code == 2
    assert message in stderr


def test_paths_under_the_current_folder_are_relative(tmp_path):
    recording = two_waits(file=tmp_path / "src/a.py").write(tmp_path / "rec")
    assert check("--budget", "1ms", recording, cwd=tmp_path)[1] == [("src/a.py", 11, "budget")]


def test_an_incomplete_recording_fails_unless_that_is_accepted(tmp_path):
    recording = two_waits().write(tmp_path / "rec", end=None)
    assert with_list(tmp_path, recording, "*:*", ("--budget", "1h"))[1] == [
        ("(run)", 0, "incomplete")
    ]
    code, _, stderr = check("--budget", "1h", "--allow-incomplete", recording)
    assert code == 0
    assert "warning" in stderr


@pytest.mark.parametrize(
    "loss",
    [
        {"notes": [{"level": "warning", "id": "detail-dropped", "text": "Dropped."}]},
        {"faults": [{"error": "CUDA_ERROR_ILLEGAL_ADDRESS", "call": "cudaMemcpy", "site": {}}]},
    ],
)
def test_a_run_that_exited_can_still_be_incomplete(tmp_path, loss):
    path = tmp_path / "report.json"
    path.write_text(json.dumps(harness.report(two_waits().write(tmp_path / "rec")) | loss))
    assert check("--budget", "1h", path)[1] == [("(run)", 0, "incomplete")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rec", "needs a criterion"),
        ("--budget 1s", "needs the folder"),
        ("--budget 1s empty", "holds no recording"),
        ("--budget 1s no-calls", "No CUDA call"),
        ("--budget 1s no-gpu", "gave the GPU no work"),
        ("--budget 1s --to 100ms rec", "the part that was selected gave the GPU no work"),
        ("--budget 1s --allow incomplete rec", "--allow-incomplete does"),
        ("--budget 1s --range stp rec", 'named "stp"'),
        ("--budget 1s --from 1h rec", "No call lies in the time"),
        ("--budget 10 rec", "such as 10%"),
        ("--budget -1% rec", "such as 10%"),
        ("--max-stall nan% rec", "such as 10%"),
        ("--forbid row_copy rec", "did you mean 'row-copies'"),
        ("--forbid pageable rec", "did you mean 'pageable-copy'"),
        ("--forbid xyzzy rec", "--help' lists them"),
        ("--forbid , rec", "needs a rule"),
        ("--forbid new-sync rec", "--baseline"),
        ("--baseline gone.json rec", "gone.json"),
        ("--budget 1s --allow gone rec", "cannot read gone"),
    ],
)
def test_what_cannot_be_checked_never_passes(tmp_path, words, message):
    two_waits().write(tmp_path / "rec")
    (tmp_path / "empty").mkdir()
    (tmp_path / "incomplete").write_text("(run):0: a process left no record [incomplete]\n")
    Process().write(tmp_path / "no-calls")
    failed = Process()
    failed.call("cuInit", at=0, until=MS, result=100)
    failed.write(tmp_path / "no-gpu")
    code, _, stderr = check(*words.split(), cwd=tmp_path)
    assert code == 2
    assert message in stderr
