"""The constants and record layouts of src/recording/format.h, and the calls that tests make."""

import ctypes
import struct
from enum import IntEnum, IntFlag

MAGIC = b"STALLBLM"
VERSION = 2
WORD_BYTES = 8
MAX_SEGMENT_BYTES = 4 << 20
SEGMENT_HEADER = struct.Struct("<8sII")
RECORD_HEADER = struct.Struct("<HH")
NOT_READY = 600

_NUMBERED_IN_ORDER = (
    "STRING MODULE STACK THREAD API CONTEXT STREAM RANGE PROCESS CALL RETURN PROGRESS ACTIVITY "
    "HEARTBEAT NOTE STREAM_END NEXT_SEGMENT END RANGE_BEGIN RANGE_END"
)
Record = IntEnum(
    "Record",
    {name: n for n, name in enumerate(_NUMBERED_IN_ORDER.split(), 1)}
    | {"SOURCE": 23, "HOST_SAMPLE": 24, "GRAPH": 25, "LATE_MARK": 30}
    | {"COMMUNICATOR": 26, "NCCL_ENTRY": 27, "NCCL_LAUNCH": 28, "NCCL_RETURN": 29},
)
Action = IntEnum(
    "Action",
    "OTHER KERNEL GRAPH COPY MEMSET PREFETCH CALLBACK EXTERNAL_WAIT STREAM_WORK EVENT_RECORD "
    "EVENT_WAIT EVENT_DESTROY SYNCHRONIZE POLL ALLOCATE FREE QUERY START_DRIVER START_CONTEXT "
    "LOAD_MODULE COMPILE END_CONTEXT EVENT_ELAPSED",
    start=0,
)
Scope = IntEnum("Scope", "NOTHING STREAM EVENT CONTEXT", start=0)
StreamKind = IntEnum("StreamKind", "BLOCKING NON_BLOCKING LEGACY PER_THREAD", start=0)
Memory = IntEnum("Memory", "UNKNOWN PAGEABLE PINNED DEVICE ARRAY MANAGED", start=0)
ActivityKind = IntEnum("ActivityKind", "KERNEL COPY MEMSET MIGRATE_TO_GPU MIGRATE_TO_HOST", start=0)
Note = IntEnum(
    "Note",
    "PASSED_THROUGH MARKS_SKIPPED NO_WATCHER DEVICE_FAULT SLOW_UNWINDER NVTX_TAKEN CUPTI_ACTIVE "
    "CUPTI_UNAVAILABLE CUPTI_TAKEN ACTIVITIES_DROPPED PYTHON_UNKNOWN TABLE_FULL",
    start=0,
)
CallFlag = IntFlag(
    "CallFlag",
    "CAPTURED FIRST_LAUNCH SHARED_EVENT DEBUG_CODE PAGEABLE_NODE PAGEABLE_SOURCE_NODE BACKWARD",
)
ContextFlag = IntFlag("ContextFlag", "YIELDS NO_CONCURRENT_MANAGED EAGER_LOADING QUEUES_CHOSEN")
ReturnFlag = IntFlag(
    "ReturnFlag",
    "MARKED OVERLAPPED FINISHED COMPILED CONTEXT_ENDED BRIEF ARGUMENTS_READ MAPPED_ARGUMENT "
    "MANAGED_ARGUMENT IMAGE_READ LOOP_RESUMED MAPPED_FILE JIT_FORCED JIT_CACHE_OFF "
    "JIT_CACHE_DENIED JIT_CACHE_SMALL UNMARKED",
)
ProcessFlag = IntFlag("ProcessFlag", "LAUNCH_BLOCKING ONE_CORE WSL CUPTI_REQUESTED SAMPLED")
SampleFlag = IntFlag(
    "SampleFlag", "RUNNABLE BLOCKED IN_CALL HOLDS_GIL WANTS_GIL COLLECTING GPU_BUSY TORN RUN_DELAY"
)
BlockedOn = IntEnum("BlockedOn", "UNKNOWN SLEEP IO LOCK", start=0)

# What follows each record's four-byte header, up to its variable part.
FIELDS = {
    Record.STRING: struct.Struct("<II4x"),
    Record.MODULE: struct.Struct("<III32s"),
    Record.STACK: struct.Struct("<III"),
    Record.THREAD: struct.Struct("<III"),
    Record.API: struct.Struct("<IIBBH"),
    Record.CONTEXT: struct.Struct("<IIIII16sII"),
    Record.STREAM: struct.Struct("<IIIQ"),
    Record.RANGE: struct.Struct("<III"),
    Record.PROCESS: struct.Struct("<IQQIiIIII"),
    Record.SOURCE: struct.Struct("<IQQ"),
    Record.CALL: struct.Struct("<IQIIIHH"),
    Record.RETURN: struct.Struct("<IQII"),
    Record.PROGRESS: struct.Struct("<IQQI4x"),
    Record.LATE_MARK: struct.Struct("<IQ"),
    Record.ACTIVITY: struct.Struct("<IQQQ"),
    Record.HEARTBEAT: struct.Struct("<4xQ"),
    Record.NOTE: struct.Struct("<IQI4x"),
    Record.STREAM_END: struct.Struct("<I"),
    Record.NEXT_SEGMENT: struct.Struct("<4x"),
    Record.END: struct.Struct("<IQ"),
    Record.RANGE_BEGIN: struct.Struct("<IQQII"),
    Record.RANGE_END: struct.Struct("<IQQ"),
    Record.GRAPH: struct.Struct("<IIHH"),
    Record.HOST_SAMPLE: struct.Struct("<IQQQIIII"),
    Record.COMMUNICATOR: struct.Struct("<IQII"),
    Record.NCCL_ENTRY: struct.Struct("<IQIIQQIBBH"),
    Record.NCCL_LAUNCH: struct.Struct("<IQIIQQIBBH"),
    Record.NCCL_RETURN: struct.Struct("<IQI4x"),
}
NATIVE_FRAME = struct.Struct("<QI4x")
GRAPH_NODE = struct.Struct("<IIIBBBx")
PYTHON_FRAME = struct.Struct("<IIII")
LAUNCH_DETAIL = struct.Struct("<8I")
COPY_DETAIL = struct.Struct("<QBB6xQQ")
SUBJECT_DETAIL = struct.Struct("<QIIQ")
POLL_DETAIL = struct.Struct("<QII")
PAIR_DETAIL = struct.Struct("<II")

_COPIES = ["cuMemcpyDtoH", "cuMemcpyHtoD", "cuMemcpyDtoD"]
# By name: the action, the scope, and whether it is the synchronous form of a copy.
APIS = {
    **{name: (Action.COPY, Scope.STREAM, True) for name in _COPIES},
    **{name + "Async": (Action.COPY, Scope.STREAM, False) for name in _COPIES},
    "cuMemsetD8": (Action.MEMSET, Scope.STREAM, True),
    "cuMemsetD8Async": (Action.MEMSET, Scope.STREAM, False),
    "cuLaunchKernel": (Action.KERNEL, Scope.NOTHING, False),
    "cuGraphLaunch": (Action.GRAPH, Scope.NOTHING, False),
    "cuMemPrefetchAsync": (Action.PREFETCH, Scope.NOTHING, False),
    "cuLaunchHostFunc": (Action.CALLBACK, Scope.NOTHING, False),
    "cuStreamWaitValue32": (Action.EXTERNAL_WAIT, Scope.NOTHING, False),
    "cuStreamWriteValue32": (Action.STREAM_WORK, Scope.NOTHING, False),
    "cuEventRecord": (Action.EVENT_RECORD, Scope.NOTHING, False),
    "cuStreamWaitEvent": (Action.EVENT_WAIT, Scope.NOTHING, False),
    "cuEventDestroy": (Action.EVENT_DESTROY, Scope.NOTHING, False),
    "cuStreamSynchronize": (Action.SYNCHRONIZE, Scope.STREAM, False),
    "cuEventSynchronize": (Action.SYNCHRONIZE, Scope.EVENT, False),
    "cuCtxSynchronize": (Action.SYNCHRONIZE, Scope.CONTEXT, False),
    "cuStreamQuery": (Action.POLL, Scope.STREAM, False),
    "cuEventQuery": (Action.POLL, Scope.EVENT, False),
    "cuMemAlloc": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemHostAlloc": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemFree": (Action.FREE, Scope.CONTEXT, False),
    "cuMemAllocManaged": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemCreate": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemMap": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemSetAccess": (Action.ALLOCATE, Scope.CONTEXT, False),
    "cuMemUnmap": (Action.FREE, Scope.CONTEXT, False),
    "cuMemRelease": (Action.FREE, Scope.CONTEXT, False),
    "cuEventElapsedTime": (Action.EVENT_ELAPSED, Scope.NOTHING, False),
    "cuMemAllocAsync": (Action.ALLOCATE, Scope.NOTHING, False),
    "cuMemFreeAsync": (Action.FREE, Scope.NOTHING, False),
    "cuDeviceGetAttribute": (Action.QUERY, Scope.NOTHING, False),
    "cuMemGetInfo": (Action.QUERY, Scope.NOTHING, False),
    "cuInit": (Action.START_DRIVER, Scope.NOTHING, False),
    "cuDevicePrimaryCtxRetain": (Action.START_CONTEXT, Scope.NOTHING, False),
    "cuModuleGetFunction": (Action.LOAD_MODULE, Scope.CONTEXT, False),
    "cuModuleLoadData": (Action.LOAD_MODULE, Scope.CONTEXT, False),
    "cuLinkComplete": (Action.COMPILE, Scope.NOTHING, False),
    "cuCtxDestroy": (Action.END_CONTEXT, Scope.CONTEXT, False),
}


def pack(record, *fields, tail=b""):
    """One whole record, padded to a word."""
    body = FIELDS[record].pack(*fields) + tail
    words = -(-(RECORD_HEADER.size + len(body)) // WORD_BYTES)
    return (RECORD_HEADER.pack(record, words) + body).ljust(words * WORD_BYTES, b"\0")


def decompress(packed):
    """Undoes zstd, but not the splitting into columns."""
    out = ctypes.create_string_buffer(MAX_SEGMENT_BYTES)
    sizes = map(ctypes.c_size_t, (len(out), len(packed)))
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(out, next(sizes), packed, next(sizes))
    return out.raw[:size]


def walk(segment):
    """Yields the type, offset and size in bytes of each record of a sound segment."""
    offset = SEGMENT_HEADER.size
    while offset < len(segment):
        record, words = RECORD_HEADER.unpack_from(segment, offset)
        yield Record(record), offset, words * WORD_BYTES
        offset += words * WORD_BYTES
