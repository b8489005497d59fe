"""Programs on the simulated driver, for test_recorded_facts.py. The argument names one."""

import ctypes
import struct
import sys
from ctypes import byref, c_float, c_void_p

from simulator.client import Driver

KERNEL_NODE, COPY_NODE, CHILD_NODE, CONDITIONAL_NODE = 0, 1, 4, 13
IF, WHILE = 0, 1
HOST, DEVICE, UNIFIED = 1, 2, 4

cuda = Driver()
stream = cuda.stream()


def buffer(packed):
    return ctypes.create_string_buffer(packed, 256)


def kernel(name):
    function = cuda.make("cuModuleGetFunction", cuda.module, name.encode())
    return struct.pack("<Q6I", function, 1, 1, 1, 1, 1, 1)


def copy(to_type, to, from_type, source):
    def end(memory_type, address):
        return struct.pack("<32xI4xQQ32x", memory_type, address, address)

    return end(from_type, source) + end(to_type, to) + struct.pack("<3Q", 8, 1, 1)


def any_node(node_type, packed):
    return buffer(struct.pack("<I12x", node_type) + packed)


def add(graph, node_type, packed):
    return cuda.make("cuGraphAddNode_v2", graph, None, None, 0, any_node(node_type, packed))


def graph_of(*names):
    graph = cuda.make("cuGraphCreate", 0)
    for name in names:
        add(graph, KERNEL_NODE, kernel(name))
    return graph


def add_conditional(graph, kind, count, call="cuGraphAddNode_v2"):
    """The node and its bodies."""
    given = any_node(CONDITIONAL_NODE, struct.pack("<QII", 1, kind, count))
    edges = [] if call == "cuGraphAddNode" else [None]
    node = cuda.make(call, graph, None, *edges, 0, given)
    (bodies,) = struct.unpack_from("<Q", given, 32)
    return node, list((c_void_p * count).from_address(bodies))


def instantiate(graph):
    return cuda.make("cuGraphInstantiateWithFlags", graph, 0)


def conditional_bodies():
    for call in ("cuGraphAddNode", "cuGraphAddNode_v2", "cuGraphAddNode_v3"):
        graph = graph_of("reset")
        loop, (body,) = add_conditional(graph, WHILE, 1, call)
        add(body, KERNEL_NODE, kernel("iterate"))
        _, (then, otherwise) = add_conditional(body, IF, 2, call)
        add(then, KERNEL_NODE, kernel("then"))
        add(otherwise, CHILD_NODE, struct.pack("<Q", graph_of("otherwise")))
        cuda.cuGraphLaunch(instantiate(graph), stream)
        cuda.cuGraphDestroyNode(loop)
        cuda.cuGraphLaunch(instantiate(graph), stream)
        cuda.cuGraphDestroy(graph)


def updated_nodes():
    graph = graph_of()
    node = add(graph, KERNEL_NODE, kernel("a"))
    child = add(graph, CHILD_NODE, struct.pack("<Q", graph_of("b")))
    other = graph_of("h")
    add(other, CHILD_NODE, struct.pack("<Q", graph_of("i")))
    changed, unchanged = instantiate(graph), instantiate(graph)
    for call, *arguments in [
        ("cuGraphExecKernelNodeSetParams", node, buffer(kernel("c"))),
        ("cuGraphExecKernelNodeSetParams_v2", node, buffer(kernel("d"))),
        ("cuGraphExecNodeSetParams", node, any_node(KERNEL_NODE, kernel("e"))),
        ("cuGraphExecChildGraphNodeSetParams", child, graph_of("f")),
        ("cuGraphExecNodeSetParams", child, any_node(CHILD_NODE, struct.pack("<Q", graph_of("g")))),
        ("cuGraphNodeSetEnabled", node, 0),
        ("cuGraphExecUpdate_v2", other, buffer(b"")),
        ("cuGraphNodeSetEnabled", node, 1),
        ("cuGraphExecKernelNodeSetParams_v2", node, buffer(kernel("j"))),
    ]:
        getattr(cuda, call)(changed, *arguments)
        cuda.cuGraphLaunch(changed, stream)
    assert cuda.result("cuGraphExecKernelNodeSetParams_v2", unchanged, child, buffer(kernel("k")))
    cuda.cuGraphLaunch(unchanged, stream)


def copy_nodes():
    memory = buffer(b"")
    pageable = ctypes.addressof(memory)
    device, pinned = cuda.make("cuMemAlloc_v2", 8), cuda.make("cuMemAllocHost_v2", 8)
    graph = graph_of()
    node = add(graph, COPY_NODE, bytes(16) + copy(HOST, pageable, DEVICE, device))
    ready = instantiate(graph)
    cuda.cuGraphLaunch(ready, stream)
    to_pinned = buffer(copy(HOST, pinned, DEVICE, device))
    cuda.cuGraphExecMemcpyNodeSetParams(ready, node, to_pinned, cuda.context)
    cuda.cuGraphLaunch(ready, stream)
    upload = any_node(COPY_NODE, bytes(16) + copy(UNIFIED, device, UNIFIED, pageable))
    cuda.cuGraphExecNodeSetParams(ready, node, upload)
    cuda.cuGraphLaunch(ready, stream)

    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuMemcpyHtoDAsync_v2(device, pageable, 8, stream)
    cuda.cuMemcpyDtoHAsync_v2(pageable, device, 8, stream)
    captured, outer = c_void_p(), graph_of()
    cuda.cuStreamEndCapture(stream, byref(captured))
    add(outer, CHILD_NODE, struct.pack("<Q", captured.value))
    cuda.cuGraphLaunch(instantiate(outer), stream)
    cuda.cuStreamSynchronize(stream)


def timed_events():
    start, end = cuda.event(stream, 0), cuda.event(stream, 0)
    cuda.cuEventSynchronize(end)
    cuda.cuEventElapsedTime(byref(c_float()), start, end)
    cuda.cuEventElapsedTime_v2(byref(c_float()), start, end)
    print(start, end)


def recent_calls():
    device, pinned = cuda.make("cuMemAlloc_v2", 64), cuda.make("cuMemAllocHost_v2", 64)
    operands = struct.pack("<I4xQ24xI4xQ24x", 1, device, 1, pinned)
    to_endpoint = struct.pack("<I4xQ8xI4xQQQ8x", 1, device, 2, 7, 0, 24)
    cuda.cuLaunchHostFunc_v2(stream, ctypes.CDLL(None).free, None, 0)
    cuda.cuMemcpyWithAttributesAsync(device, pinned, 16, None, stream)
    cuda.cuMemcpy3DWithAttributesAsync(buffer(operands + struct.pack("<3Q", 8, 2, 2)), 0, stream)
    cuda.cuFabricCpyBatchAsync(2, buffer(2 * to_endpoint), 0, stream)
    cuda.result("cuMulticastBindMem_v2", 1, 0, 0, 1, 0, 4096, 0)
    cuda.result("cuMulticastBindAddr_v2", 1, 0, 0, device, 8192, 0)
    cuda.cuStreamBeginCaptureToCig(stream, None)
    cuda.launch(stream, 0)
    cuda.cuStreamEndCaptureToCig(stream)
    cuda.launch(stream, 0)
    cuda.cuStreamSynchronize(stream)


def green_context():
    green = cuda.make("cuGreenCtxCreate", None, 0, 1)
    cuda.cuCtxSetCurrent(cuda.make("cuCtxFromGreenCtx", green))
    cuda.cuModuleUnload(cuda.make("cuModuleLoadData", b"any image"))
    cuda.cuCtxSynchronize()


globals()[sys.argv[1]]()
