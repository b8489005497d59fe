"""Holds the analysis of random stream programs against the brute-force oracle."""

import harness
import pytest
from harness import US
from synthetic import oracle
from synthetic.programs import Program

CALLS = 400
# Well over the analysis's window of calls, so that it must let go of some while one is blocked.
MANY_CALLS = 110_000
EXACT_BLUR_NS = 2


def pytest_generate_tests(metafunc):
    """Seeds beyond the quick ones exist only under --full, or they would swamp the skipped."""
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(600 if metafunc.config.getoption("--full") else 40))


def assert_agrees(result, program, blur_ns):
    complaints = oracle.disagreements(result, oracle.expect(program.steps, blur_ns))
    assert not complaints, f"{len(complaints)} in all:\n" + "\n".join(complaints[:10])


def test_exact_polls_give_the_true_causes(tmp_path, seed):
    program = Program(seed, CALLS, lines=25 if seed % 4 == 3 else None)
    program.watch_exactly()
    result = harness.report(program.process.write(tmp_path))
    assert_agrees(result, program, EXACT_BLUR_NS)
    kinds = {cause["kind"] for stall in result["stalls"] for cause in stall["causes"]}
    assert not kinds & {"unexplained", "startup"}


def test_coarse_polls_err_by_no_more_than_their_gaps(tmp_path, seed):
    gap_ns = (20 * US, 100 * US, 1000 * US)[seed % 3]
    program = Program(1000 + seed, CALLS, lines=25 if seed % 4 == 3 else None)
    program.watch_coarsely(gap_ns)
    assert_agrees(harness.report(program.process.write(tmp_path)), program, gap_ns)


@pytest.mark.slow
@pytest.mark.parametrize("long_seed", range(6))
def test_a_thread_blocked_through_a_long_recording(tmp_path, long_seed):
    program = Program(2000 + long_seed, MANY_CALLS, lines=97)
    program.block_a_thread_throughout()
    blur_ns = 100 * US if long_seed % 2 else EXACT_BLUR_NS
    if long_seed % 2:
        program.watch_coarsely(blur_ns)
    else:
        program.watch_exactly()
    program.process.write(tmp_path, segment_bytes=256 << 10)
    assert len(list(tmp_path.iterdir())) > 20
    assert_agrees(harness.report(tmp_path), program, blur_ns)


def test_the_oracle_objects_to_an_end_moved_by_a_microsecond(tmp_path):
    program = Program(0, CALLS)
    program.watch_exactly()
    result = harness.report(program.process.write(tmp_path))
    assert_agrees(result, program, EXACT_BLUR_NS)

    line = result["stalls"][0]["causes"][0]["site"]["line"]
    (blamed,) = (step for step in program.steps if step.call.stack[0].line == line)
    blamed.end -= US
    assert oracle.disagreements(result, oracle.expect(program.steps, EXACT_BLUR_NS))
