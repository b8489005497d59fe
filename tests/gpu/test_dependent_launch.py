"""A timed event between two kernels ends their overlap; the shim's marks must not."""

import pytest
from blame import printed

pytestmark = [pytest.mark.gpu, pytest.mark.gpu_quick]


def test_dependent_kernels_still_overlap(recorded):
    run = recorded("tests/gpu/dependent_launch")
    if printed(run, "compute capability") < 9:
        pytest.skip("dependent launch needs compute capability 9.0")
    launches = printed(run, "launches")
    seen = [s["count"] for s in run.json["stalls"] if s["call"].startswith("cudaLaunchKernelEx")]
    assert printed(run, "ordinary overlaps") == 0
    assert printed(run, "dependent overlaps") > launches / 2
    assert seen == [2 * launches]
