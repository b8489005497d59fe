"""What a report says that recording added."""

import harness
import pytest
from cli_support import stallblame
from harness import MS, US
from synthetic import BEFORE_CALL_NS, IN_CALL_NS, MARK_NS, QUICK_NS, Frame, Process, before_call_ns

CALL_NS = BEFORE_CALL_NS + IN_CALL_NS


def added_ns(process, folder):
    return harness.report(process.write(folder))["processes"][0]["overhead_ns"]


def test_overhead_grows_with_calls_marks_frames_and_cupti(tmp_path):
    def overhead_ns(name, add, cupti=False):
        process = Process()
        if cupti:
            process.use_cupti()
        for number in range(1, 11):
            add(process, number * MS)
        return harness.report(process.write(tmp_path / name))["processes"][0]["overhead_ns"]

    def launch(process, at, **options):
        process.launch("k", at, ends=at + 100 * US, **options)

    deep = [Frame("/app/a.py", line) for line in range(1, 50)]
    plain_ns = overhead_ns("plain", lambda process, at: process.call("cuCtxSynchronize", at))
    marked_ns = overhead_ns("marked", launch)
    assert 0 < plain_ns < marked_ns < overhead_ns("cupti", launch, cupti=True)
    assert marked_ns < overhead_ns("deep", lambda process, at: launch(process, at, site=deep))
    assert "Recording added about" in stallblame("report", tmp_path / "plain").stdout


def test_overhead_counts_only_the_selected_range(tmp_path):
    process = Process()
    for number in range(1, 11):
        at = number * MS
        process.launch("k", at, ends=at + 100 * US, range="step" if number > 7 else "load")
    process.write(tmp_path)
    step_ns, load_ns, other_ns = (
        harness.report(tmp_path, "--range", name)["processes"][0]["overhead_ns"]
        for name in ("step", "load", "other")
    )
    assert 7 * step_ns == 3 * load_ns > other_ns == 0


def launch_twenty(process, at, kernel_ns):
    """Returns when the last ends."""
    free = 0
    for launched in range(at, at + 2 * MS, 100 * US):
        free = max(free, launched + QUICK_NS) + kernel_ns
        process.launch("k", launched, ends=free)
    return free


def test_a_wait_hides_what_was_added_while_the_gpu_had_a_backlog(tmp_path):
    process = Process()
    for at in range(MS, 300 * MS, 100 * MS):
        process.sync_stream(at + 3 * MS, launch_twenty(process, at, 4 * MS) + QUICK_NS)
    # The GPU waits only for each step's first launch.
    assert added_ns(process, tmp_path) == pytest.approx(3 * CALL_NS, rel=0.01)


def test_a_wait_hides_nothing_from_before_the_gpu_caught_up(tmp_path):
    process = Process()
    launch_twenty(process, MS, 200 * US)
    process.launch("long", 10 * MS, ends=20 * MS)
    process.sync_stream(11 * MS, 20 * MS + QUICK_NS)
    # The idle GPU also waits for the long kernel's launch, though not for its mark.
    assert added_ns(process, tmp_path) == 20 * (CALL_NS + MARK_NS) + CALL_NS


def test_a_backlog_that_nobody_waits_for_hides_nothing(tmp_path):
    process = Process()
    ended = launch_twenty(process, MS, 4 * MS)
    process.sync_stream(ended + MS)
    assert added_ns(process, tmp_path) == 20 * (CALL_NS + MARK_NS) + CALL_NS


@pytest.mark.parametrize(
    ("wait", "gap_ns", "is_hidden"),
    [("sync_stream", US, True), ("sync_stream", 20 * US, False), ("copy", US, False)],
)
def test_a_launchs_latency_hides_a_synchronize_straight_after_it(tmp_path, wait, gap_ns, is_hidden):
    process = Process()
    at = process.launch("k", MS, ends=MS + QUICK_NS + 4 * US).until + gap_ns
    getattr(process, wait)(at, at + 10 * US)
    rest_ns = 0 if is_hidden else 2 * IN_CALL_NS + before_call_ns(gap_ns)
    assert added_ns(process, tmp_path) == BEFORE_CALL_NS + MARK_NS + rest_ns


def test_a_slow_wait_hides_nothing_if_no_work_was_pending(tmp_path):
    process = Process()
    for at in range(MS, 3 * MS, 100 * US):
        process.copy(at, at + 10 * US)
    process.sync_stream(4 * MS, 5 * MS)
    assert added_ns(process, tmp_path) == 21 * CALL_NS


@pytest.mark.parametrize(
    ("launches_us", "cupti", "stack_scale", "mark_ns"),
    [
        pytest.param([3] * 300, False, 1, 400, id="quick"),
        pytest.param([7.5] * 300, False, 1.5, 750, id="slow"),
        pytest.param([15] * 300, False, 2, 1000, id="at most double"),
        pytest.param([7.5] * 200 + [4] * 200, False, 1, 400, id="quick again"),
        pytest.param([4, 4, 18] * 200, False, 1, 400, id="outliers"),
        pytest.param([7.5, 60, 60] * 200, False, 1.5, 750, id="a full queue"),
        pytest.param([7.5] * 300, True, 1, MARK_NS, id="slowed by CUPTI"),
    ],
)
def test_stacks_and_marks_cost_more_as_launches_take_longer(
    tmp_path, launches_us, cupti, stack_scale, mark_ns
):
    process = Process()
    if cupti:
        process.use_cupti()
    for number, launch_us in enumerate(launches_us):
        at = MS + number * 100 * US
        process.launch("k", at, at + round(launch_us * US), ends=at + 70 * US)
    process.launch("k", 100 * MS, 100 * MS + 60 * US, ends=101 * MS, range="last")
    (reported,) = harness.report(process.write(tmp_path), "--range", "last")["processes"]
    expected_ns = stack_scale * BEFORE_CALL_NS + IN_CALL_NS + mark_ns + (3 * US if cupti else 0)
    assert reported["overhead_ns"] == pytest.approx(expected_ns, rel=0.01)
