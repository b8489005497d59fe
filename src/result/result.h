/* What the analysis found: the one input of every report format that is not streamed. The JSON
 * report uses these field names. Every list is sorted largest first unless it says otherwise. A
 * time called at_ns counts from its own process's start. What is unknown is NULL. */
#pragma once

#include "recording/format.h"
#include "result/causes.h"
#include "result/kernels.h"
#include "result/ranks.h"
#include "result/steps.h"
#include "support/memory.h"
#include "support/string_pool.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>

/* Copies that had the same kinds of memory at their ends. A memset has an unknown source. */
struct sb_copies {
    enum sb_memory_kind source;
    enum sb_memory_kind destination;
    uint64_t count;
    uint64_t bytes;
    uint64_t own_ns;      /* of the transfers themselves, without waits; 0 if that was not seen */
    uint64_t timed_bytes; /* those that were timed; own_ns is scaled up from them to all */
    uint64_t file_ns;     /* the part of own_ns in slow copies whose host memory is a mapped file */
    bool estimated;       /* own_ns comes from polls of marks */
};

/* A kernel of another stream that was on the device during a share; or, under unexplained time,
 * another thread's call that may have held this one up. */
struct sb_bystander {
    const char *name;
    const struct sb_site *site;
    uint64_t ns;
};

/* A graph's nodes that have one name and origin. */
struct sb_graph_nodes {
    const char *name;
    const struct sb_site *origin;
    enum sb_origin_kind origin_kind;
    const char *origin_operator;
    uint64_t count;
};

/* Most first. The result's allocations own the items, which several causes may share. */
struct sb_node_rows {
    const struct sb_graph_nodes *items;
    size_t count;
};

struct sb_cause {
    struct sb_cause_key key;
    uint64_t ns;
    uint64_t count;        /* how many shares */
    uint64_t estimated_ns; /* the part that polls did not tell apart; JSON adds `estimated` */
    uint64_t queued_ns; /* the part before it began to run; marks tell it only for want of queues */
    uint64_t migration_ns; /* CUPTI: the part during which managed memory moved to the GPU */
    bool ambiguous;        /* several threads enqueued to its stream at once */
    bool communication;    /* a kernel that exchanges data with other ranks */
    bool in_graph;         /* CUPTI: a node of the graph launched at the site */
    /* The rest describe its largest share. */
    const char *why; /* a clause, where the link is not plain: "the legacy stream joins stream 7" */
    const char *via; /* the library function that the launching line called */
    const char *role;            /* see sb_origin */
    const char *origin_operator; /* of a backward kernel's forward line: "aten::addmm" */
    struct sb_node_rows nodes;   /* graph: where they are on record */
    const struct sb_geometry *geometry;
    bool geometry_varies;
    const char *const *kernels;   /* graph: the parts of its name, ended by NULL */
    struct sb_copies copies;      /* copy: those that were waited for; count is 0 otherwise */
    const struct sb_frame *stack; /* only if stacks were asked for */
    size_t stack_depth;
    SB_LIST(struct sb_bystander) contended_with, suspects;
    sb_inner_lines inner_lines; /* under its origin, or else under its site */
};

struct sb_share {
    struct sb_cause_key key;
    uint64_t ns;
};

/* Where an operation lay. A time that was not seen is inferred from its neighbours'. */
struct sb_placement {
    uint32_t device;
    uint64_t stream; /* the driver's id */
    uint64_t launch_at_ns;
    uint64_t start_at_ns;
    uint64_t end_at_ns;
    bool has_end;
    bool start_seen;
    bool end_seen;
};

/* An operation on a call's critical path, a run of short ones there, or a contender. */
struct sb_path_item {
    struct sb_cause_key key; /* of a run, its longest operation's */
    struct sb_placement placement;
    uint64_t count;
    uint64_t ns; /* its share of the call; for a contender, its overlap with the shares */
    bool contender;
};

/* One call, with causes that add up to ns. */
struct sb_instance {
    size_t process; /* index into the result's processes */
    uint32_t tid;
    uint64_t at_ns;
    uint64_t ns;
    SB_LIST(struct sb_share) causes;
    SB_LIST(struct sb_path_item) timeline; /* the path in order of time, then contenders */
};

struct sb_stall_thread {
    size_t process;
    uint32_t tid;
    uint64_t count;
    uint64_t total_ns;
};

/* A stall's time in each process of a job, counting 0 for ranks that never made the call. */
struct sb_spread {
    uint64_t min_ns;
    uint64_t median_ns;
    uint64_t max_ns;
    bool has_odd_process; /* one rank lies far from all the others */
    size_t odd_process;
    uint64_t odd_ns;
};

/* Time in the awaited operations that have one thing in common; the other fields are NULL. */
struct sb_rollup {
    const struct sb_site *site;
    const char *name;
    const char *range;
    uint64_t ns;
    size_t cause_count;
    size_t largest_cause; /* index into the stall's causes */
};

typedef SB_LIST(struct sb_rollup) sb_rollups;

struct sb_stall_range {
    const char *name;
    uint64_t count;
    uint64_t total_ns;
};

/* All calls of one name from one site. Its causes add up to total_ns exactly. */
struct sb_stall {
    const char *call; /* the runtime's name where the stack shows it, else the driver's */
    const struct sb_site *site;
    const char *via;
    const char *role;
    const char *range; /* the one with most of its time, of those in `ranges` */
    uint64_t count;
    uint64_t total_ns;
    uint64_t steady_ns; /* the part in steady steps */
    uint64_t median_ns;
    uint64_t p99_ns;
    uint64_t max_ns;
    uint64_t failed; /* calls that returned an error */
    uint64_t polls;  /* queries, where each call is a polling loop */
    bool background; /* only threads that poll and enqueue nothing: not for the verdict */
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT];
    SB_LIST(struct sb_cause) causes;
    sb_inner_lines inner_lines;
    sb_rollups by_line;
    sb_rollups by_kernel;
    sb_rollups by_range;
    SB_LIST(struct sb_copies) copies; /* the call's own */
    struct sb_instance first;         /* in the first process that made it */
    bool first_differs; /* by enough to matter, from later calls that are alike and of its size */
    uint64_t later_median_ns;
    SB_LIST(struct sb_instance) worst;
    SB_LIST(struct sb_stall_thread) threads; /* in order of process; JSON adds `processes` */
    SB_LIST(struct sb_stall_range) ranges;
    const struct sb_spread *spread; /* NULL unless there are several ranks or processes */
    const struct sb_frame *stack;   /* of the longest call, if stacks were asked for */
    size_t stack_depth;
};

/* A call that had not returned when the recording ended. */
struct sb_waiting {
    const char *call;
    const struct sb_site *site;
    const char *via;
    const struct sb_site *inner; /* see sb_origin */
    size_t process;
    uint32_t tid;
    uint64_t for_ns;
    uint64_t since_ns; /* on its host's clock; not in JSON */
    bool polling;      /* a loop of queries, which the thread may have left without a trace */
    bool has_on;
    struct sb_cause_key on; /* the operation then running */
};

/* An operation that had not ended when the recording did, and waited for no other. */
struct sb_running {
    struct sb_cause_key key;
    size_t process;
    uint32_t device;
    uint64_t stream; /* the driver's id */
    uint64_t for_ns;
    uint64_t queued; /* operations behind it, in any stream */
};

struct sb_in_flight {
    struct sb_cause_key key;
    uint64_t count;
    bool first_in_line; /* it was running at the last poll; the others were queued then */
};

/* A process's first error of the kind that ends a context. */
struct sb_fault {
    const char *error;
    size_t process;
    uint64_t at_ns;
    const char *call; /* the first that returned the error */
    const struct sb_site *site;
    const char *via;
    uint64_t operations;                    /* not seen to end before it */
    SB_LIST(struct sb_in_flight) in_flight; /* those first in line, then by age; at most 64 */
};

struct sb_thread_totals {
    uint32_t tid;
    const char *name;
    bool main;
    bool background;
    uint64_t calls;
    uint64_t total_ns;
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT];
};

struct sb_device {
    uint32_t ordinal;
    const char *name;
    const char *uuid; /* "GPU-…", as nvidia-smi prints it */
    uint32_t multiprocessors;
    /* From the process's first operation there to its last, less start-up calls, and how much of
     * that the device had work of this process. Exact with CUPTI; estimated with marks. */
    uint64_t span_ns;
    uint64_t busy_ns;
    uint64_t operations;
    uint64_t first_ns; /* that span's ends, on its host's clock; not in JSON */
    uint64_t last_ns;
};

/* Where a process's time went. The five add up to its covered_ns. */
struct sb_account {
    uint64_t before_ns;   /* before its first CUDA call */
    uint64_t startup_ns;  /* in start-up calls, while no device had work */
    uint64_t gpu_busy_ns; /* some device had work of this process */
    uint64_t gpu_idle_ns; /* none had, and more was to come */
    uint64_t after_ns;    /* after its last operation */
};

struct sb_idle_cause {
    enum sb_host_kind kind;
    uint64_t ns;
    const struct sb_site *site; /* for SB_HOST_GIL, the holder's line; otherwise NULL */
    uint64_t steady_ns;         /* the part in steady steps */
};

/* The GPU's idle time that is charged to one line of the host, summed over processes. */
struct sb_idle_line {
    /* The innermost line of the user's own code on the thread to blame. Where no stack could be
     * read, it is the line of the call that ended the gaps, and `after` is set. */
    const struct sb_site *site;
    const char *via; /* the library function that it called */
    enum sb_host_activity activity;
    /* The user's line that the activity began at, such as the loop over a DataLoader whose dataset
     * `site` is in. NULL if that is `site` itself. */
    const struct sb_site *outer;
    /* The time passed somewhere between the call at this line and the one at `site`. Else NULL. */
    const struct sb_site *after;
    uint64_t total_ns;
    uint64_t gaps;
    size_t process_count;
    sb_inner_lines inner_lines;
    SB_LIST(struct sb_idle_cause) causes; /* these add up to total_ns */
    const struct sb_frame *stack;         /* its most usual one, if stacks were asked for */
    size_t stack_depth;
};

/* A part of a gap, in which the thread to blame did one thing. Its fields are as in sb_idle_line.
 */
struct sb_gap_stretch {
    uint32_t tid;
    uint64_t at_ns;
    uint64_t ns;
    const struct sb_site *site;
    const struct sb_site *after;
    const struct sb_site *holder; /* of the GIL */
    enum sb_host_activity activity;
    enum sb_host_kind kind;
    bool mixed; /* it stands for unlike ones, and has the fields of any that fill most of it */
    uint64_t lead_ns; /* of those over the rest, as in a majority vote; not in JSON */
};

/* One time that no device of a process had work. */
struct sb_long_gap {
    size_t process;
    uint64_t at_ns;
    uint64_t ns;
    SB_LIST(struct sb_gap_stretch) stretches; /* in order of time */
};

/* A thread that feeds a GPU and was outside CUDA, with the GPU idle, when the recording ended. */
struct sb_away {
    size_t process;
    uint32_t tid;
    const struct sb_site *site;
    const char *via;
    const struct sb_site *inner; /* see sb_origin */
    enum sb_host_kind kind;
    enum sb_host_activity activity;
    uint64_t for_ns;   /* since its last CUDA call */
    bool is_last_call; /* its stack could not be read, and the site is that call's */
};

struct sb_process {
    uint32_t pid;
    const char *host;
    int32_t rank; /* -1 is null */
    const char *command;
    uint64_t start_ns; /* on its host's clock; not in JSON */
    uint64_t wall_ns;
    uint64_t marks;          /* that were recorded in covered_ns */
    uint64_t overhead_ns;    /* what recording added to its calls in covered_ns: an estimate */
    uint64_t covered_ns;     /* wall_ns, less what the filters leave out */
    bool complete;           /* it ran to its exit, and all of it is on record */
    bool ended;              /* its recording has an end */
    uint64_t last_record_ns; /* on its host's clock; not in JSON */
    /* Not in JSON, where notes tell of them: the time at its start that was asked for but is no
     * longer kept, and whether the size limit ended its recording. */
    uint64_t dropped_ns;
    bool reached_max_size;
    bool waits_outside_cuda; /* it uses JAX or its like; a note tells of that, and JSON does not */
    bool cupti;              /* JSON: "source" is "cupti" or "marks" */
    uint64_t migrated_to_gpu_bytes; /* CUPTI, where the GPU reports managed memory */
    uint64_t migrated_to_host_bytes;
    const struct sb_account *account; /* NULL in a saved report that has none */
    SB_LIST(struct sb_thread_totals) threads;
    SB_LIST(struct sb_device) devices; /* by ordinal */
};

/* Totals of the calls made inside one NVTX range, without those in ranges within it. */
struct sb_range_totals {
    const char *name;
    uint64_t calls;
    uint64_t total_ns;
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT];
};

struct sb_startup {
    const char *phase; /* as a startup cause's name */
    const char *library;
    uint64_t ns;
};

/* CUPTI: the device had nothing to do, from a time when the host was last at `after` until the work
 * enqueued at `until` began. */
struct sb_idle {
    const char *after_call;
    const struct sb_site *after;
    const struct sb_site *until;
    uint64_t count;
    uint64_t ns;
};

/* Ranks, or processes, that had one GPU at the same time. */
struct sb_shared_gpu {
    const char *uuid;
    const char *host;
    SB_LIST(size_t) processes;
};

#define SB_MAX_FIGURES 10

struct sb_named_figure {
    const char *name; /* ends in its unit, as "run_ns" and "width_bytes" do, unless it is a count */
    uint64_t value;
};

/* Something to change. All its strings are interned. */
struct sb_finding {
    const char *rule;                  /* stable, such as "row-copies" */
    const struct sb_site *site;        /* the line to change; NULL if it is about the whole run */
    const struct sb_site *second_site; /* another line that it speaks for; not in JSON */
    const char *call;                  /* the call made there, if the finding is about one */
    const char *via;                   /* what the line called, if that was no CUDA call */
    const char *subject;               /* the kernel's whole name, if it is about one */
    const char *range;                 /* the NVTX ranges around most of it */
    const char *evidence;              /* a sentence on what was seen, which names the site */
    const char *fix;                   /* a sentence or two that follow it, in the user's terms */
    const char *command; /* to paste into a shell; if there is one, the fix ends with it */
    struct sb_named_figure figures[SB_MAX_FIGURES];
    size_t figure_count;
    uint64_t stake_ns; /* the time that it is about, in one process */
    bool has_saving;   /* otherwise the next three are 0, and null in JSON */
    uint64_t saving_ns;
    uint64_t saving_low_ns;
    uint64_t saving_high_ns;
    uint64_t saving_per_step_ns; /* 0, and null in JSON, unless it comes up in the steady steps */
    bool hint;                   /* a likely cause, which was not measured */
    bool innocent;        /* a sync whose removal saves nothing: there is nothing to change */
    bool leads;           /* its evidence explains the run better than its largest stall does */
    size_t process;       /* the one whose figures these are */
    size_t process_count; /* how many have this finding */
};

enum sb_note_level {
    SB_LEVEL_WARNING, /* the figures are incomplete or doubtful */
    SB_LEVEL_HINT,    /* how to learn more */
};

struct sb_note {
    enum sb_note_level level;
    const char *id; /* stable, such as "passed-through" or "try-cupti" */
    const char *text;
};

/* Interned text, in which a stretch names what is to blame. */
struct sb_sentence {
    const char *text;
    size_t culprit_start;
    size_t culprit_bytes;
};

enum sb_verdict_kind {
    SB_VERDICT_NONE,
    SB_VERDICT_GPU,   /* calls waited for the GPU's work */
    SB_VERDICT_CALLS, /* calls spent their time on their own transfers and driver work */
    SB_VERDICT_HOST,
    SB_VERDICT_STARTUP,
    SB_VERDICT_RANK,
    SB_VERDICT_HANG,
    SB_VERDICT_FAULT,
    SB_VERDICT_KIND_COUNT
};

/* The one thing to know about the run. */
struct sb_verdict {
    enum sb_verdict_kind kind;
    const char *text;
    const struct sb_site *site;  /* the waiting line for SB_VERDICT_GPU, else the culprit's */
    const struct sb_site *inner; /* the line inside a library, under that one, that `text` names */
    /* What is said about the stalls, which JSON has only within `text`. After a hang or a fault,
     * `text` is about that instead, and these follow it. */
    struct sb_sentence sentences[2];
    size_t sentence_count;
};

struct sb_result {
    struct sb_verdict verdict;
    /* By rank, then host and pid. */
    SB_LIST(struct sb_process) processes;
    SB_LIST(struct sb_stall) stalls;
    SB_LIST(struct sb_idle_line) idle_by_line;
    bool has_idle_by_line; /* false where the recording has no samples: then it is null in JSON */
    SB_LIST(struct sb_long_gap) longest_gaps;
    SB_LIST(struct sb_waiting) waiting;
    SB_LIST(struct sb_away) away;
    SB_LIST(struct sb_running) running;
    SB_LIST(struct sb_fault) faults;     /* in order of process */
    SB_LIST(struct sb_finding) findings; /* by saving, then by stake */
    SB_LIST(struct sb_range_totals) ranges;
    SB_LIST(struct sb_startup) startup;
    SB_LIST(struct sb_idle) idle;
    SB_LIST(struct sb_shared_gpu) shared_gpus;
    SB_LIST(struct sb_collective) collectives;
    struct sb_steps *steps; /* NULL where nothing repeats */
    SB_LIST(struct sb_kernel_total) kernels;
    struct sb_kernel_summary *kernel_summary; /* NULL in a saved report that has none */
    SB_LIST(struct sb_straggler) stragglers;
    SB_LIST(struct sb_missing) missing;
    struct sb_rank_waits *rank_waits;
    sb_source_digests sources;     /* in no order */
    SB_LIST(struct sb_note) notes; /* warnings first */
    bool gpu_starved;              /* the host hardly waited, and the GPU was mostly without work */

    /* Own what the fields above point to. */
    struct sb_symbols *symbols;
    struct sb_string_pool strings;
    SB_LIST(void *) allocations;
};

/* Frees its lists, for a stall that is taken out of its result. */
void sb_stall_free(struct sb_stall *stall);
uint64_t sb_awaited_ns(const struct sb_stall *stall);

/* By rank, host, pid and start. Processes outside a job come last. */
int sb_compare_processes(const struct sb_process *left, const struct sb_process *right);

/* The finding whose evidence is the verdict, or NULL. */
const struct sb_finding *sb_leading_finding(const struct sb_result *result);

/* Whether there is a fault, or a call or an operation that never ended. */
bool sb_has_unfinished(const struct sb_result *result);

/* A finding whose fix saves time at the call that `finding` is about, or NULL. */
const struct sb_finding *sb_saving_at_same_call(const struct sb_result *result,
                                                const struct sb_finding *finding);

void sb_result_free(struct sb_result *result);
