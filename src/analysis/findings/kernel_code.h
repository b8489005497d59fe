/* Reads the code of the few most blamed kernels, for the rules that give hints from it. */
#pragma once

#include "analysis/findings/kernel_use.h"
#include "device_code/device_code.h"

#define SB_MODULES_SEARCHED 3

/* A kernel whose code may be worth reading, once it is known how the other processes' rank. */
struct sb_nominee {
    struct sb_kernel_use use;
    size_t process;
    const char *mangled;
    uint32_t compute_capability;
    struct sb_binary binaries[SB_MODULES_SEARCHED]; /* on its launch's stack, innermost first */
    size_t binary_count;
};

/* A whole job's. All zeros is empty. */
struct sb_nominees {
    SB_LIST(struct sb_nominee) list;
};

struct sb_kernel_code {
    const struct sb_kernel_use *use;
    size_t process;
    const struct sb_instructions *instructions;
    bool matters; /* it has a tenth of the blame of the most blamed kernel, or more */
};

void sb_nominate_kernel(struct sb_nominees *nominees, struct sb_rule_env *env,
                        const struct sb_kernel_use *use);

/* Calls `take` for each whose code could be read. */
void sb_read_nominees(struct sb_nominees *nominees,
                      void (*take)(void *data, const struct sb_kernel_code *code), void *data);

/* `evidence` goes on from the kernel's name and launch. */
struct sb_finding *sb_add_code_hint(const char *rule, struct sb_result *result,
                                    const struct sb_kernel_code *code, const char *evidence,
                                    const char *fix);
