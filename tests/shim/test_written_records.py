"""What the shim writes about graphs, contexts and calls, read straight from its records."""

import sys

import harness
import pytest
from harmless import preloaded, succeed
from synthetic import layout
from synthetic.decoder import Recording, records_in
from synthetic.layout import Action, CallFlag, ContextFlag, Memory, Record

PROGRAMS = harness.SUPPORT / "record_writers.py"


def play(folder, program, **settings):
    env = preloaded(folder, **settings)
    return succeed(sys.executable, PROGRAMS, program, env=env).stdout


def record(folder, program, **settings):
    play(folder, program, **settings)
    return Recording(folder)


def test_a_graphs_name_has_its_conditional_bodies(tmp_path):
    names = record(tmp_path, "conditional_bodies").graph_names()
    assert names == 3 * ["reset iterate then otherwise", "reset"]


def test_a_graphs_name_follows_every_kind_of_update(tmp_path):
    names = record(tmp_path, "updated_nodes").graph_names()
    assert names == ["c b", "d b", "e b", "e f", "e g", "g", "i", "h i", "j i", "a b"]


def test_a_graph_launch_tells_of_pageable_copy_nodes(tmp_path):
    to, source = CallFlag.PAGEABLE_NODE, CallFlag.PAGEABLE_SOURCE_NODE
    launches = record(tmp_path, "copy_nodes").named("cuGraphLaunch")
    assert [launch.flags for launch in launches] == [to, 0, source, to | source]


def test_times_are_rounded_so_that_they_pack_well(tmp_path):
    play(tmp_path, "copy_nodes")
    timed = Record.CALL, Record.RETURN, Record.PROGRESS, Record.HOST_SAMPLE
    times = [
        (kind, int.from_bytes(body[4:12], "little"))
        for kind, body in records_in(tmp_path)
        if kind in timed
    ]
    assert len({ns for _, ns in times}) > 10
    assert [(kind, ns) for kind, ns in times if ns % 128] == []


def test_elapsed_time_names_both_events(tmp_path):
    start, end = map(int, play(tmp_path, "timed_events").split())
    recording = Recording(tmp_path)
    seen = [(call.action, call.subject()) for call in recording.named("cuEventElapsedTime")]
    assert seen == 2 * [(Action.EVENT_ELAPSED, (end, 0, 0, start))]


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"CUDA_MODULE_LOADING": "LAZY", "CUDA_DEVICE_MAX_CONNECTIONS": ""}, 0),
        ({"SIMCUDA_CONCURRENT_MANAGED": 0}, ContextFlag.NO_CONCURRENT_MANAGED),
        ({"CUDA_MODULE_LOADING": "EAGER"}, ContextFlag.EAGER_LOADING),
        ({"CUDA_DEVICE_MAX_CONNECTIONS": 32}, ContextFlag.QUEUES_CHOSEN),
    ],
)
def test_a_context_tells_of_its_device_and_settings(tmp_path, settings, flags):
    (context,) = record(tmp_path, "timed_events", **settings).contexts
    assert context["flags"] == flags


def test_a_green_context_has_its_parent_from_the_start(tmp_path):
    recording = record(tmp_path, "green_context")
    primary, green = recording.contexts
    assert (primary["parent"], green["parent"]) == (0, primary["id"])
    (unload,), (wait,) = recording.named("cuModuleUnload"), recording.named("cuCtxSynchronize")
    assert (unload.subject()[1], wait.subject()[1]) == (primary["id"], green["id"])


def test_calls_newer_than_cuda_13_0_are_seen(tmp_path):
    recording = record(tmp_path, "recent_calls")
    assert [call.action for call in recording.named("cuLaunchHostFunc")] == [Action.CALLBACK]
    copies = {
        call.name: layout.COPY_DETAIL.unpack_from(call.detail)[:3]
        for call in recording.calls
        if call.action == Action.COPY
    }
    assert copies == {
        "cuMemcpyWithAttributesAsync": (16, Memory.PINNED, Memory.DEVICE),
        "cuMemcpy3DWithAttributesAsync": (32, Memory.DEVICE, Memory.PINNED),
        "cuFabricCpyBatchAsync": (48, Memory.DEVICE, Memory.DEVICE),
    }
    binds = recording.named("cuMulticastBindMem") + recording.named("cuMulticastBindAddr")
    assert [bind.subject()[3] for bind in binds] == [4096, 8192]
    launches = recording.named("cuLaunchKernel")
    assert [bool(launch.flags & CallFlag.CAPTURED) for launch in launches] == [True, False]
