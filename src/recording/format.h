/* The recording's layout on disk. docs/internals/recording.md describes it in prose. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SB_FORMAT_VERSION 2U
#define SB_FIRST_EXTENSIBLE_VERSION 2U /* from here on, a reader skips the types that it lacks */
#define SB_SEGMENT_MAGIC "STALLBLM"

/* A segment is named <process>.<six-digit sequence>.sbr, with .zst added once it is packed. */
#define SB_SEGMENT_SUFFIX ".sbr"
#define SB_PACKED_SUFFIX ".sbr.zst"
/* These two follow <process> directly; see sb_checkpoint_header and budget.h. */
#define SB_CHECKPOINT_SUFFIX ".head.zst"

/* The files that a folder has one of. */
#define SB_SUMMARY_NAME "summary.json"
#define SB_SYMBOLS_NAME "symbols.json.gz"
#define SB_PLAIN_SYMBOLS_NAME "symbols.json" /* in a recording of format 1 */
#define SB_GPU_PROCESSES_NAME "gpu-processes.txt"
#define SB_FREED_SUFFIX ".freed"
#define SB_PACKED_SUMMARY_SUFFIX ".summary.zst"

/* Its value decides a process's command_id. */
#define SB_JOB_VARIABLE "STALLBLAME_JOB"

#define SB_WORD_BYTES 8U
#define SB_MAX_SEGMENT_BYTES (4U << 20)
#define SB_MAX_CHECKPOINT_BYTES (256U << 20)
#define SB_MAX_STRING_BYTES 32000U
#define SB_MAX_RANGE_NAME_BYTES 200U
#define SB_MAX_NATIVE_FRAMES 256U
#define SB_MAX_PYTHON_FRAMES 256U
#define SB_MAX_NODES_IN_RECORD 2000U
#define SB_MAX_BUILD_ID_BYTES 32U
#define SB_MAX_DEFINITIONS (1U << 24) /* of each type */
#define SB_MAX_TIME_NS (1ULL << 62)

/* The shim leaves these low bits of a time zero. They are jitter, which cannot be compressed. */
#define SB_ROUNDED_TIME_BITS 7U

struct sb_segment_header {
    char magic[8];
    uint32_t version;
    uint32_t sequence;
};

/* A checkpoint stands for the segments up to segment.sequence, which were dropped. Records follow
 * as in a segment: their definitions and notes, then the few records that later ones depend on. */
struct sb_checkpoint_header {
    struct sb_segment_header segment;
    uint64_t calls_before; /* in all the dropped segments */
    uint64_t carried_calls;
    uint64_t kept_from_ns; /* every call that returned from then on is on record */
};

/* Definitions (string to range) have ids that count from 1 within their type, and stand before
 * their first use. Id 0 means none. */
enum sb_record_type {
    SB_RECORD_UNWRITTEN = 0,
    SB_RECORD_STRING = 1,
    SB_RECORD_MODULE = 2,
    SB_RECORD_STACK = 3,
    SB_RECORD_THREAD = 4,
    SB_RECORD_API = 5,
    SB_RECORD_CONTEXT = 6,
    SB_RECORD_STREAM = 7,
    SB_RECORD_RANGE = 8,
    SB_RECORD_PROCESS = 9,
    SB_RECORD_CALL = 10,
    SB_RECORD_RETURN = 11,
    SB_RECORD_PROGRESS = 12,
    SB_RECORD_ACTIVITY = 13,
    SB_RECORD_HEARTBEAT = 14,
    SB_RECORD_NOTE = 15,
    SB_RECORD_STREAM_END = 16,
    SB_RECORD_NEXT_SEGMENT = 17,
    SB_RECORD_END = 18,
    SB_RECORD_RANGE_BEGIN = 19,
    SB_RECORD_RANGE_END = 20,
    SB_RECORD_SOURCE = 23, /* a definition, though it has no id of its own */
    SB_RECORD_HOST_SAMPLE = 24,
    SB_RECORD_GRAPH = 25,        /* a definition */
    SB_RECORD_COMMUNICATOR = 26, /* a definition; these four are in nccl_records.h */
    SB_RECORD_NCCL_ENTRY = 27,
    SB_RECORD_NCCL_LAUNCH = 28,
    SB_RECORD_NCCL_RETURN = 29,
    SB_RECORD_LATE_MARK = 30,
};

/* Stored last and in one piece, so a record is either whole or not there. A record may be shorter
 * than its struct; the fields that it leaves out are zero. */
struct sb_record_header {
    uint16_t type;
    uint16_t words;
};

/* Followed by the text, which has no terminator of its own. */
struct sb_string_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t bytes;
    uint32_t padding;
};

struct sb_module_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t path_string;
    uint32_t build_id_bytes;
    uint8_t build_id[SB_MAX_BUILD_ID_BYTES];
};

struct sb_native_frame {
    /* A return address, less the module's load bias. As it was in memory if module is 0. */
    uint64_t address;
    uint32_t module;
    uint32_t padding;
};

enum sb_python_frame_flags {
    /* The outermost Python frame of one native call of the interpreter's loop. */
    SB_PYTHON_FRAME_ENTRY = 1,
};

struct sb_python_frame {
    uint32_t file_string;
    uint32_t function_string;
    uint32_t line;
    uint32_t flags;
};

/* Which version of a Python file the process has read. It stands before the first stack that names
 * the file. Both figures are 0 if the file is missing, or has changed since the program began. */
struct sb_source_record {
    struct sb_record_header header;
    uint32_t file_string;
    uint64_t changed_unix_ns; /* its ctime */
    uint64_t bytes;
};

/* Followed by the native frames and then the Python frames, each innermost first. The shim's own
 * frames are left out. */
struct sb_stack_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t native_count;
    uint32_t python_count;
};

/* May follow a stack's frames. The stack was taken while PyTorch ran an autograd node, and so lacks
 * the outer frames of the forward pass. `outer` is the earlier stack that has them. */
struct sb_stack_tail {
    uint32_t outer;
    uint32_t padding;
};

enum sb_node_flags {
    SB_NODE_CAPTURED = 1,    /* otherwise a call added it */
    SB_NODE_CONDITIONAL = 2, /* it is within the body of a conditional node */
};

struct sb_graph_node {
    uint32_t name_string;   /* of a kernel */
    uint32_t stack;         /* that captured or added it, or 0 */
    uint32_t forward_stack; /* as in a call record, or 0 */
    uint8_t action;         /* KERNEL, COPY, MEMSET or CALLBACK; any other does no work */
    uint8_t flags;
    uint8_t depth; /* how many child graphs and bodies it is within */
    uint8_t padding;
};

/* What an executable graph holds. Followed by its nodes, in the driver's order, with those of a
 * child graph or a body straight after the node that holds them. A large graph has several records,
 * each of which takes over the nodes of the one before it. */
struct sb_graph_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t earlier_part;
    uint16_t node_count;
    uint16_t is_part; /* another record follows, and no call names this one */
};

struct sb_thread_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t tid;
    uint32_t name_string;
};

/* What a call does. It selects the member of sb_call_detail. */
enum sb_action {
    SB_ACTION_OTHER = 0,
    SB_ACTION_KERNEL = 1,   /* launch */
    SB_ACTION_GRAPH = 2,    /* subject.name_string: its kernels, one a line; .handle: a graph */
    SB_ACTION_COPY = 3,     /* copy */
    SB_ACTION_MEMSET = 4,   /* copy, with no source */
    SB_ACTION_PREFETCH = 5, /* copy */
    SB_ACTION_CALLBACK = 6, /* subject.handle: a stack: the function, maybe one in its data */
    SB_ACTION_EXTERNAL_WAIT = 7,  /* the stream waits for a value or a semaphore */
    SB_ACTION_STREAM_WORK = 8,    /* other stream-ordered work, of no duration to speak of */
    SB_ACTION_EVENT_RECORD = 9,   /* subject.handle; subject.context if there is no stream */
    SB_ACTION_EVENT_WAIT = 10,    /* subject.handle; subject.context if there is no stream */
    SB_ACTION_EVENT_DESTROY = 11, /* subject.handle */
    SB_ACTION_SYNCHRONIZE = 12,   /* subject.handle or subject.context, as the scope needs */
    SB_ACTION_POLL = 13,          /* subject as for a synchronize; one record covers many queries */
    SB_ACTION_ALLOCATE = 14,      /* subject.bytes */
    SB_ACTION_FREE = 15,          /* subject.context */
    SB_ACTION_QUERY = 16,         /* subject.handle: what was asked for */
    SB_ACTION_START_DRIVER = 17,
    SB_ACTION_START_CONTEXT = 18,
    SB_ACTION_LOAD_MODULE = 19,   /* subject.context; subject.name_string if it loads one kernel */
    SB_ACTION_COMPILE = 20,       /* subject.context */
    SB_ACTION_END_CONTEXT = 21,   /* subject.context */
    SB_ACTION_EVENT_ELAPSED = 22, /* subject.handle is the end event, subject.bytes the start */
    SB_ACTION_COUNT
};

static inline bool sb_action_enqueues(enum sb_action action)
{
    return action >= SB_ACTION_KERNEL && action <= SB_ACTION_STREAM_WORK;
}

static inline bool sb_action_moves_bytes(enum sb_action action)
{
    return action >= SB_ACTION_COPY && action <= SB_ACTION_PREFETCH;
}

/* What a call can wait for. Every call that enqueues can also meet a full queue. */
enum sb_scope {
    SB_SCOPE_NOTHING = 0,
    SB_SCOPE_STREAM = 1,
    SB_SCOPE_EVENT = 2,
    SB_SCOPE_CONTEXT = 3,
    SB_SCOPE_COUNT
};

enum sb_api_flags {
    /* A copy or memset that is not one of the Async forms. */
    SB_API_SYNCHRONOUS = 1,
};

struct sb_api_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t name_string; /* as written in source: cuMemcpyDtoH, with no ABI suffix */
    uint8_t action;
    uint8_t scope;
    uint16_t flags;
};

enum sb_context_flags {
    /* The program asked for yielding or blocking waits, so the watcher does not spin. */
    SB_CONTEXT_YIELDS = 1,
    /* The device cannot share managed memory with a running host, and so cannot prefetch. */
    SB_CONTEXT_NO_CONCURRENT_MANAGED = 2,
    /* Kernels are loaded with their modules, not when they are first used. */
    SB_CONTEXT_EAGER_LOADING = 4,
    /* CUDA_DEVICE_MAX_CONNECTIONS was set. */
    SB_CONTEXT_QUEUES_CHOSEN = 8,
};

struct sb_context_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t device;
    uint32_t device_name_string;
    uint32_t multiprocessors;
    uint32_t flags;
    uint8_t device_uuid[16];
    uint32_t parent; /* of a green context: the primary one, whose synchronization covers it */
    uint32_t compute_capability; /* 90 for 9.0 */
};

enum sb_stream_kind {
    SB_STREAM_BLOCKING = 0,
    SB_STREAM_NON_BLOCKING = 1,
    SB_STREAM_LEGACY = 2,
    SB_STREAM_PER_THREAD = 3,
    SB_STREAM_KIND_COUNT
};

struct sb_stream_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t context;
    uint32_t kind;
    uint64_t driver_id; /* cuStreamGetId's, which other profilers show too */
};

/* Format 1's NVTX range, by its name and the ranges around it. */
struct sb_range_record {
    struct sb_record_header header;
    uint32_t id;
    uint32_t parent;
    uint32_t name_string;
};

enum sb_process_flags {
    SB_PROCESS_LAUNCH_BLOCKING = 1,
    SB_PROCESS_ONE_CORE = 2,
    SB_PROCESS_WSL = 4,
    SB_PROCESS_CUPTI_REQUESTED = 8,
    SB_PROCESS_SAMPLED = 16, /* its threads are sampled while the GPU has no work */
};

/* Every time in a recording is CLOCK_MONOTONIC on its host, except those in _unix_ns. */
struct sb_process_record {
    struct sb_record_header header;
    uint32_t pid;
    uint64_t start_ns;
    uint64_t start_unix_ns;
    uint32_t parent_pid;
    int32_t rank; /* -1 outside a job */
    uint32_t world_size;
    uint32_t flags;
    uint32_t host_string;
    uint32_t command_string; /* its words, with spaces between them */
    /* As command_line/invocation.h encodes them; format 1 has neither. */
    uint32_t program_string;  /* its own folder and words */
    uint32_t launcher_string; /* those of the outermost command known to start it, or 0 */
    /* The same in all processes that one command started; 0 in format 1. */
    uint64_t command_id;
    /* The same in all ranks of a job, and at times in the next job too; 0 if there is none. */
    uint64_t launchers_id;
};

enum sb_memory_kind {
    SB_MEMORY_UNKNOWN = 0,
    SB_MEMORY_PAGEABLE = 1,
    SB_MEMORY_PINNED = 2,
    SB_MEMORY_DEVICE = 3,
    SB_MEMORY_ARRAY = 4,
    SB_MEMORY_MANAGED = 5,
    SB_MEMORY_KIND_COUNT
};

struct sb_geometry {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
};

struct sb_launch_detail {
    uint32_t name_string; /* mangled */
    struct sb_geometry geometry;
};

struct sb_copy_detail {
    uint64_t bytes;
    uint8_t source_kind;
    uint8_t destination_kind;
    uint8_t padding[6];
    uint64_t source_address;
    uint64_t destination_address;
};

struct sb_subject_detail {
    uint64_t handle;
    uint32_t context;
    uint32_t name_string;
    uint64_t bytes;
};

union sb_call_detail {
    struct sb_launch_detail launch;
    struct sb_copy_detail copy;
    struct sb_subject_detail subject;
};

enum sb_call_flags {
    /* The stream was capturing, so nothing was enqueued. */
    SB_CALL_CAPTURED = 1,
    SB_CALL_FIRST_LAUNCH = 2,
    /* Another process, a graph or a launch attribute can record this event. */
    SB_CALL_SHARED_EVENT = 4,
    /* The kernel was built with -G. */
    SB_CALL_DEBUG_CODE = 8,
    /* The graph has a node that copies to pageable memory, or one that copies from it. */
    SB_CALL_PAGEABLE_NODE = 16,
    SB_CALL_PAGEABLE_SOURCE_NODE = 32,
    /* PyTorch was running an autograd node, which forward_stack made. */
    SB_CALL_BACKWARD = 64,
};

/* Written on entry, so that a call that never returns is on record. A call's number is its place
 * among the process's call records, from 1. A thread has one call open at a time. */
struct sb_call_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t entry_ns;
    uint32_t stack;
    uint32_t stream;
    union {
        uint32_t range;         /* format 1 only */
        uint32_t forward_stack; /* with SB_CALL_BACKWARD */
    };
    uint16_t api;
    uint16_t flags;
    union sb_call_detail detail;
};

enum sb_return_flags {
    /* A mark follows the operation. A stream's marks are in the order of these records. */
    SB_RETURN_MARKED = 1,
    /* Another thread enqueued to the stream meanwhile, so the mark may cover its work too. */
    SB_RETURN_OVERLAPPED = 2,
    /* The operation is known to have finished by the return, and so needs no mark. */
    SB_RETURN_FINISHED = 4,
    /* The driver compiled PTX during the call. */
    SB_RETURN_COMPILED = 8,
    /* The context is gone, and its work with it. */
    SB_RETURN_CONTEXT_ENDED = 16,
    /* It moves so few bytes that it was given no mark. */
    SB_RETURN_BRIEF = 32,
    /* The launch is one of the sample that has detail.arguments. */
    SB_RETURN_ARGUMENTS_READ = 64,
    /* An argument is itself such a pointer, rather than a struct that seems to hold one. */
    SB_RETURN_MAPPED_ARGUMENT = 128,
    SB_RETURN_MANAGED_ARGUMENT = 256,
    /* The call loaded an image, and has detail.image. */
    SB_RETURN_IMAGE_READ = 512,
    /* These queries go on with the loop of the thread's previous ones: it did no work between. */
    SB_RETURN_LOOP_RESUMED = 1024,
    /* The copy's pageable end lies in a mapping of a file on a disk. */
    SB_RETURN_MAPPED_FILE = 2048,
    /* With COMPILED, why the driver's cache will not spare the next run that work: */
    SB_RETURN_JIT_FORCED = 4096,        /* CUDA_FORCE_PTX_JIT is set, */
    SB_RETURN_JIT_CACHE_OFF = 8192,     /* CUDA_CACHE_DISABLE is set, */
    SB_RETURN_JIT_CACHE_DENIED = 16384, /* its folder cannot be written, */
    SB_RETURN_JIT_CACHE_SMALL = 32768,  /* or CUDA_CACHE_MAXSIZE is set and it took nothing in. */
    /* Such launches were short before, so it got no mark. The stream's next one covers it. */
    SB_RETURN_UNMARKED = 65536,
};

#define SB_RESULT_SUCCESS 0U
#define SB_RESULT_DEINITIALIZED 4U
#define SB_RESULT_NOT_READY 600U

struct sb_fault_detail {
    uint32_t minor_faults;
    uint32_t major_faults;
};

/* A loop may poll several things; this is the one that it asked about last. */
struct sb_poll_detail {
    uint64_t event;
    uint32_t stream;
    uint32_t polls;
};

/* The sizes of the allocations that a kernel's arguments point into. */
struct sb_arguments_detail {
    uint32_t mapped_kib;
    uint32_t managed_kib; /* that was not prefetched to the GPU */
};

/* The machine code in a fatbin. Both are 0 for any other image, and for one with PTX alone. */
struct sb_image_detail {
    uint32_t majors; /* a bit for each major compute capability */
    uint32_t newest_capability;
};

struct sb_return_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t return_ns;
    uint32_t result; /* a CUresult */
    uint32_t flags;
    union {
        struct sb_fault_detail faults; /* large copies of pageable memory */
        struct sb_poll_detail poll;
        struct sb_arguments_detail arguments;
        struct sb_image_detail image;
    } detail;
};

/* The stream's next `marks` marks were all done at done_ns. None was at pending_ns, which is 0 if
 * they were never seen pending. done_ns is 0 if they were given up, as when their context ended. */
struct sb_progress_record {
    struct sb_record_header header;
    uint32_t stream;
    uint64_t pending_ns;
    uint64_t done_ns;
    uint32_t marks;
    uint32_t padding;
};

/* A mark that follows the stream's latest unmarked launch, and was recorded only at at_ns. */
struct sb_late_mark_record {
    struct sb_record_header header;
    uint32_t stream;
    uint64_t at_ns;
};

/* The GPU may take this long over a late mark itself, though the work before it has ended. */
#define SB_LATE_MARK_NS 30000U

/* Launches that share a mark ran long if it was still pending this long after all could start. */
#define SB_GROUP_RAN_LONG_NS 200000U

/* While launches share marks, at least one poll in this many finds the latest with their own. */
#define SB_POLLS_PER_TIMING 4U

enum sb_activity_kind {
    SB_ACTIVITY_KERNEL = 0,
    SB_ACTIVITY_COPY = 1,
    SB_ACTIVITY_MEMSET = 2,
    SB_ACTIVITY_MIGRATE_TO_GPU = 3, /* managed memory; belongs to no call */
    SB_ACTIVITY_MIGRATE_TO_HOST = 4,
    SB_ACTIVITY_KIND_COUNT
};

/* True times from the second source, CUPTI. A graph launch has an activity record for each of its
 * nodes. */
struct sb_activity_record {
    struct sb_record_header header;
    uint16_t kind;
    uint16_t node; /* the driver's number for it within its graph, plus one; or 0 */
    uint64_t call;
    uint64_t start_ns;
    uint64_t end_ns;
    union {
        struct sb_launch_detail launch;
        uint64_t bytes;
    } detail;
};

/* An NVTX range is around the calls whose records lie between its two: those of its thread, or of
 * all threads if that is 0, as for nvtxRangeStart. This record may be written well after begin_ns.
 * It is followed by the name, which is no definition because a program can have any number. */
struct sb_range_begin_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t begin_ns;
    /* Not 0, and not that of another open range of the thread. The high half of a pushed range's
     * stands for its domain, which is 0 for the default one. */
    uint64_t handle;
    uint32_t name_string; /* if the name does not follow */
    uint32_t name_bytes;
};

/* Handle 0 ends all of the thread's ranges. One that is not open ends nothing. */
struct sb_range_end_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t end_ns;
    uint64_t handle;
};

static inline uint32_t sb_range_domain(uint64_t handle)
{
    return (uint32_t)(handle >> 32);
}

/* The process was alive, and every mark not yet reported was still pending. */
struct sb_heartbeat_record {
    struct sb_record_header header;
    uint32_t padding;
    uint64_t now_ns;
};

enum sb_sample_flags {
    /* The kernel said what the thread was doing: running or waiting for a core, or else blocked. */
    SB_SAMPLE_RUNNABLE = 1,
    SB_SAMPLE_BLOCKED = 2,
    /* The thread was inside a hooked call. */
    SB_SAMPLE_IN_CALL = 4,
    /* What the Python interpreter's state showed. */
    SB_SAMPLE_HOLDS_GIL = 8,
    SB_SAMPLE_WANTS_GIL = 16,
    SB_SAMPLE_COLLECTING =
        32, /* this thread, or with WANTS_GIL the holder, was collecting garbage */
    /* Some device of the process had work pending. The thread was sampled because it had made no
     * call for long, and so may be waiting for that work outside CUDA. */
    SB_SAMPLE_GPU_BUSY = 64,
    /* Its stack changed while it was read, and was dropped. */
    SB_SAMPLE_TORN = 128,
    /* run_delay_ns is known. */
    SB_SAMPLE_RUN_DELAY = 256,
};

/* What a blocked thread's system call was for. The numbers of calls differ between machines. */
enum sb_blocked_on {
    SB_BLOCKED_UNKNOWN = 0,
    SB_BLOCKED_SLEEP = 1,
    SB_BLOCKED_IO = 2,   /* a file, a pipe or a socket, or a page of a file */
    SB_BLOCKED_LOCK = 3, /* another thread or process */
    SB_BLOCKED_COUNT
};

/* One look at one of the program's threads, from outside it. */
struct sb_host_sample_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t at_ns;
    /* Both count from the thread's start: its time on a core, and its time waiting for one. */
    uint64_t cpu_ns;
    uint64_t run_delay_ns;
    uint32_t stack;        /* whichever of its native and Python frames could be read, or 0 */
    uint32_t holder_stack; /* with SB_SAMPLE_WANTS_GIL, that of the thread which had the GIL */
    uint32_t flags;
    uint32_t blocked_on; /* an sb_blocked_on */
};

enum sb_note_kind {
    SB_NOTE_PASSED_THROUGH = 0,     /* text: a call that was resolved but could not be hooked */
    SB_NOTE_MARKS_SKIPPED = 1,      /* text: why */
    SB_NOTE_NO_WATCHER = 2,         /* text: why */
    SB_NOTE_DEVICE_FAULT = 3,       /* count: the CUresult; text: its name */
    SB_NOTE_SLOW_UNWINDER = 4,      /* from 0.1.0: libunwind was not found */
    SB_NOTE_NVTX_TAKEN = 5,         /* text: the library that has the injection slot */
    SB_NOTE_CUPTI_ACTIVE = 6,       /* count: its API version */
    SB_NOTE_CUPTI_UNAVAILABLE = 7,  /* text: why */
    SB_NOTE_CUPTI_TAKEN = 8,        /* another profiler took it over; no activity records follow */
    SB_NOTE_ACTIVITIES_DROPPED = 9, /* count */
    SB_NOTE_PYTHON_UNKNOWN = 10,    /* text: the version */
    SB_NOTE_TABLE_FULL = 11,        /* text: which table; later entries are recorded as unknown */
    SB_NOTE_BAD_SETTING = 12,       /* text: what is wrong with a variable of ours */
    SB_NOTE_PYTORCH_UNKNOWN = 13,   /* its autograd nodes cannot be read */
    SB_NOTE_KIND_COUNT
};

struct sb_note_record {
    struct sb_record_header header;
    uint32_t kind;
    uint64_t count;
    uint32_t text_string;
    uint32_t padding;
};

struct sb_stream_end_record {
    struct sb_record_header header;
    uint32_t stream;
};

/* A segment's last record is this one or an end record. With neither, the process is still writing
 * it, or was killed. */
struct sb_next_segment_record {
    struct sb_record_header header;
    uint32_t padding;
};

/* An end record's error, beyond every errno: the recording reached its size limit. */
#define SB_END_AT_MAX_SIZE 4096

struct sb_end_record {
    struct sb_record_header header;
    uint32_t error; /* 0 at exit; else the errno that stopped the recording early */
    uint64_t end_ns;
};

#define SB_ASSERT_SIZE(type, bytes) _Static_assert(sizeof(struct type) == (bytes), #type " changed")
SB_ASSERT_SIZE(sb_segment_header, 16);
SB_ASSERT_SIZE(sb_checkpoint_header, 40);
SB_ASSERT_SIZE(sb_string_record, 16);
SB_ASSERT_SIZE(sb_module_record, 48);
SB_ASSERT_SIZE(sb_native_frame, 16);
SB_ASSERT_SIZE(sb_python_frame, 16);
SB_ASSERT_SIZE(sb_source_record, 24);
SB_ASSERT_SIZE(sb_stack_record, 16);
SB_ASSERT_SIZE(sb_stack_tail, 8);
SB_ASSERT_SIZE(sb_graph_node, 16);
SB_ASSERT_SIZE(sb_graph_record, 16);
SB_ASSERT_SIZE(sb_thread_record, 16);
SB_ASSERT_SIZE(sb_api_record, 16);
SB_ASSERT_SIZE(sb_context_record, 48);
SB_ASSERT_SIZE(sb_stream_record, 24);
SB_ASSERT_SIZE(sb_range_record, 16);
SB_ASSERT_SIZE(sb_process_record, 72);
SB_ASSERT_SIZE(sb_call_record, 64);
SB_ASSERT_SIZE(sb_host_sample_record, 48);
SB_ASSERT_SIZE(sb_return_record, 40);
SB_ASSERT_SIZE(sb_progress_record, 32);
SB_ASSERT_SIZE(sb_late_mark_record, 16);
SB_ASSERT_SIZE(sb_activity_record, 64);
SB_ASSERT_SIZE(sb_range_begin_record, 32);
SB_ASSERT_SIZE(sb_range_end_record, 24);
SB_ASSERT_SIZE(sb_heartbeat_record, 16);
SB_ASSERT_SIZE(sb_note_record, 24);
SB_ASSERT_SIZE(sb_stream_end_record, 8);
SB_ASSERT_SIZE(sb_next_segment_record, 8);
SB_ASSERT_SIZE(sb_end_record, 16);
