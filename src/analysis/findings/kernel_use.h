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
    bool is_exempt; /* no rule judges it */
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
uint64_t sb_pointing_stake_ns(struct sb_rule_env *env, const struct sb_kernel_use *use,
                              const struct sb_pointing *pointing);

/* Adds a finding whose subject is the kernel. */
struct sb_finding *sb_add_kernel_finding(struct sb_rule_env *env, const struct sb_kernel_use *use,
                                         uint64_t stake_ns);

/* "move_bodies, launched at a.cu:3," */
const char *sb_say_launch(struct sb_result *result, const char *name, const struct sb_site *site);

#define SB_WARP_LANES 32

uint64_t sb_dimensions_product(const uint32_t sides[3]);
bool sb_has_few_lanes(const struct sb_geometry *geometry);
bool sb_has_few_blocks(const struct sb_context_record *context, const struct sb_geometry *geometry);

/* One process's. All zeros is empty. */
struct sb_kernel_uses {
    struct sb_index index;
    SB_LIST(struct sb_kernel_use) list;
};

void sb_kernel_uses_take_call(struct sb_kernel_uses *uses, struct sb_rule_env *env,
                              const struct sb_rule_call *call);

/* After the last call: puts the most blamed first, and sets each one's `is_exempt`. */
void sb_kernel_uses_rank(struct sb_kernel_uses *uses, const struct sb_rule_env *env);
void sb_kernel_uses_free(struct sb_kernel_uses *uses);
