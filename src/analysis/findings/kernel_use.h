/* How each kernel was launched and how much it was blamed, for the rules that judge kernels. */
#pragma once

#include "analysis/findings/line.h"

/* A kernel with less blame than this is not worth tuning. */
#define SB_LEAST_KERNEL_BLAME_NS (200 * SB_US)

/* A kernel this short is all latency, however it is launched. */
#define SB_LEAST_LONG_SHARE_NS (50 * SB_US)

/* Launches whose arguments pointed into one kind of memory. */
struct sb_pointing {
    uint64_t launches;
    uint64_t direct_launches; /* by a pointer that is an argument itself, not in a struct */
    uint64_t bytes;           /* the most that those allocations held */
};

/* One kernel, from one line. */
struct sb_kernel_use {
    struct sb_line line;
    const char *name;
    uint32_t name_string; /* mangled; 0 for a node of a graph */
    uint32_t context;
    bool communication;
    bool debug_code;
    uint64_t launches;
    uint64_t blamed_ns;
    uint64_t migration_ns;

    /* The blame while it was alone on the GPU and left most of it idle, and the largest share. */
    uint64_t small_launches;
    uint64_t long_small_shares;
    uint64_t small_ns;
    uint64_t small_share_ns;
    struct sb_geometry small_geometry;

    uint64_t read_launches; /* the sample whose arguments were read */
    struct sb_pointing mapped;
    struct sb_pointing managed;
};

/* Whether the arguments' pointing there is sure, and the kernel's blame enough to matter. Returns
 * the part of the blame that falls to such launches, or 0. */
uint64_t sb_pointing_stake_ns(struct sb_pass *pass, const struct sb_kernel_use *use,
                              const struct sb_pointing *pointing);

/* Adds a finding whose subject is the kernel. */
struct sb_finding *sb_add_kernel_finding(struct sb_pass *pass, const char *rule,
                                         const struct sb_kernel_use *use, uint64_t stake_ns);

/* "move_bodies, launched at a.cu:3," */
const char *sb_say_launch(struct sb_result *result, const char *name, const struct sb_site *site);

bool sb_launch_is_small(const struct sb_context_record *context,
                        const struct sb_geometry *geometry);

/* The rules. Each is called at a process's end, once for each use. */
void sb_judge_small_launch(struct sb_pass *pass, const struct sb_kernel_use *use);
void sb_judge_zero_copy(struct sb_pass *pass, const struct sb_kernel_use *use);
void sb_judge_managed_memory(struct sb_pass *pass, const struct sb_kernel_use *use);
void sb_judge_debug_code(struct sb_pass *pass, const struct sb_kernel_use *use);

/* Asks for the kernel's code to be read once all processes are done. */
void sb_nominate_kernel_code(struct sb_pass *pass, const struct sb_kernel_use *use);

/* When the processes are put in order. `places` has the new index for each old one. */
void sb_renumber_nominees(struct sb_result *result, const size_t *places);
