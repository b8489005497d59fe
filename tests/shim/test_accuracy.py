"""How close each kernel's share of a stall comes to the kernel's own clock.

On a GPU, these print their worst errors, for the figures in the documentation.
"""

import harness
import pytest
import scenario_truth as truth
from scenario_truth import SOURCES, Judge, ms, play


@pytest.fixture
def show(capsys, driver, source):
    def show(text):
        if driver == "gpu":
            with capsys.disabled():
                print(f"\naccuracy with {source}: {text}")

    return show


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.parametrize("name", truth.ACCURACY_SCENARIOS)
@pytest.mark.gpu_quick("*-gpu")
def test_each_kernel_gets_its_share(tmp_path, name, driver, source, show):
    if (name, driver) == ("millisecond_kernels", "simulator"):
        pytest.skip("the whole stall is shorter than the simulator's tolerance")
    judge = Judge(play(tmp_path, name, driver, source)).verdict()
    show(f"{name}: worst error {judge.worst_error()}")


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.gpu_quick("gpu*")
def test_short_kernels_get_their_totals_over_many_stalls(tmp_path, driver, source, show):
    outcome = play(tmp_path, "microsecond_kernels", driver, source)
    (stall,) = outcome.reported(outcome.stalls[0])
    assert stall["count"] == len(outcome.stalls)

    true_ns, found_ns = truth.kernel_totals_ns(outcome)
    figures = "; ".join(
        f"{name} {ms(found_ns[name])} for {ms(ns)} ({found_ns[name] / ns - 1:+.2%})"
        for name, ns in true_ns.most_common()
    )
    show(f"microsecond_kernels: {figures}")

    assert len(found_ns) == 4 and all(found_ns.values()), figures
    assert sum(found_ns.values()) == harness.cause_ns([stall], "kernel"), truth.describe(stall)
    if driver == "gpu":
        assert found_ns == pytest.approx(dict(true_ns), rel=0.05), figures
    else:
        # A watcher that shares its core can neither tell such kernels apart nor see them end.
        assert 0.5 * true_ns.total() < sum(found_ns.values()) <= stall["total_ns"], figures
