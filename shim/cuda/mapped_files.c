#include "cuda/mapped_files.h"

#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Memory that is already there is copied faster than this. */
#define SLOW_BYTES_PER_NS 4
/* Reading the list of mappings can take a millisecond, so it gets this part of the copies' time. */
#define BUDGET_ONE_IN 100

struct mapping {
    uint64_t start;
    uint64_t end;
    bool is_file;
};

/* Shared and anonymous memory have paths too. */
static bool is_on_disk(const char *path)
{
    static const char *const in_memory[] = {"/dev/", "/memfd:", "/SYSV", "/anon_hugepage"};
    for (size_t i = 0; path && i < SB_LENGTH(in_memory); i++)
        if (strncmp(path, in_memory[i], strlen(in_memory[i])) == 0)
            return false;
    return path;
}

static struct mapping mapping_at(uint64_t address)
{
    struct mapping found = {0};
    FILE *list = fopen("/proc/self/maps", "rce");
    char *line = NULL;
    size_t capacity = 0;
    while (list && found.end <= address && getline(&line, &capacity, list) > 0) {
        char *dash = NULL;
        found.start = strtoull(line, &dash, 16);
        found.end = *dash ? strtoull(dash + 1, NULL, 16) : 0;
        found.is_file = is_on_disk(strchr(line, '/'));
    }
    free(line);
    if (list)
        fclose(list);
    return found;
}

SB_SELDOM bool sb_copy_was_of_mapped_file(const struct sb_copy_detail *copy, uint64_t call_ns)
{
    static _Atomic int64_t credit_ns;
    static _Thread_local struct mapping last;
    if (call_ns < copy->bytes / SLOW_BYTES_PER_NS)
        return false;
    uint64_t address =
        copy->source_kind == SB_MEMORY_PAGEABLE ? copy->source_address : copy->destination_address;
    int64_t earned_ns = (int64_t)(call_ns / BUDGET_ONE_IN);
    if (atomic_fetch_add(&credit_ns, earned_ns) + earned_ns > 0) {
        uint64_t began_ns = sb_now_ns();
        last = mapping_at(address);
        credit_ns -= (int64_t)(sb_now_ns() - began_ns);
    }
    return last.is_file && address >= last.start && address < last.end;
}
