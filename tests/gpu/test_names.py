"""Graphs and host functions get the names of what the program gave the real runtime."""

import harness
import pytest
import toolkit
from blame import Source, describe
from harmless import preloaded, succeed
from synthetic.decoder import Recording
from synthetic.layout import CallFlag, ContextFlag

pytestmark = [pytest.mark.gpu, pytest.mark.gpu_quick]

PROGRAM = "tests/gpu/names"
SOURCE = Source(PROGRAM + ".cu")


@pytest.mark.parametrize("flags", [[], ["--cupti"]], ids=["marks", "cupti"])
@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("// conditional", "iterate"),
        ("// kernel node", "step<1>"),
        ("// whole graph", "step<2>"),
        ("// any node", "step<3>"),
        ("// callback", "send_message"),
        ("// host function", "write_log"),
    ],
)
def test_the_wait_names_what_ran(recorded, flags, marker, name):
    stall = SOURCE.stall(recorded(PROGRAM, flags), marker, "cudaStreamSynchronize")
    found = stall["causes"][0]["name"] or ""
    assert name in found, describe([stall])
    assert "step<0>" not in found


@pytest.mark.parametrize(("loading", "flags"), [("LAZY", 0), ("EAGER", ContextFlag.EAGER_LOADING)])
def test_copy_nodes_and_the_loading_mode_are_read(tmp_path, loading, flags):
    if not (harness.BUILD / PROGRAM).exists():
        pytest.skip(f"{PROGRAM} was not built")
    settings = {"CUDA_MODULE_LOADING": loading, "LD_LIBRARY_PATH": toolkit.library_path()}
    succeed(harness.BUILD / PROGRAM, env=preloaded(tmp_path, driver="gpu", **settings))
    recording = Recording(tmp_path)
    launches = [launch.flags for launch in recording.named("cuGraphLaunch")[-3:]]
    assert launches == [CallFlag.PAGEABLE_NODE, CallFlag.PAGEABLE_SOURCE_NODE, 0]
    assert [c["flags"] & ContextFlag.EAGER_LOADING for c in recording.contexts] == [flags]
