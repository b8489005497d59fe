/* Holds the stack cache against an unwinder, over random paths through a few functions. */
#include "stacks/stack_cache.h"

#include <alloca.h>
#include <execinfo.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MAX_FRAMES 64
#define PATH_STEPS 5
#define PATH_COUNT 1024 /* four ways at each step */

static struct sb_stack_cache *cache;
static unsigned hits;
static unsigned wrong;
static volatile unsigned sink;

__attribute__((noinline)) static void ask(unsigned hint)
{
    void *addresses[MAX_FRAMES];
    size_t count = (size_t)backtrace(addresses, MAX_FRAMES);
    size_t caller = 0;
    while (addresses[caller] != __builtin_return_address(0))
        caller++;
    struct sb_digest truth = {0};
    sb_digest_add(&truth, addresses + caller, (count - caller) * sizeof *addresses);
    uint32_t true_id = (uint32_t)truth.halves[0] | 1;

    struct sb_stack_query query = {.bottom = __builtin_frame_address(0)};
    uint64_t context[] = {(uintptr_t)query.bottom, hint};
    sb_digest_add(&query.key, context, sizeof context);
    query.quick_key = query.key.halves[1];
    uint32_t id = sb_stack_cache_find_next(cache, &query);
    id = id ? id : sb_stack_cache_find(&cache, &query);
    hits += id != 0;
    wrong += id && id != true_id;
    if (!id)
        sb_stack_cache_learn(cache, &query, addresses + caller, count - caller, true_id);
}

static void step(unsigned path, unsigned steps, unsigned hint);

/* Untouched arrays keep the return addresses of earlier calls lying about in live frames. */
#define WAY(name, spare_bytes)                                                                     \
    __attribute__((noinline)) static void name(unsigned path, unsigned steps, unsigned hint)       \
    {                                                                                              \
        volatile char *spare = alloca(spare_bytes);                                                \
        spare[0] = 1;                                                                              \
        step(path, steps, hint);                                                                   \
        sink += spare[0] + __LINE__;                                                               \
    }

WAY(small, 16)
WAY(as_small, 16)
WAY(large, 400)
WAY(varying, 16 + 16 * (path % 3))

__attribute__((noinline)) static void step(unsigned path, unsigned steps, unsigned hint)
{
    static void (*const ways[])(unsigned, unsigned, unsigned) = {small, as_small, large, varying};
    if (steps)
        ways[path % 4](path / 4, steps - 1, hint);
    else
        ask(hint);
    sink++;
}

static void walk(unsigned rounds, unsigned hints)
{
    hits = wrong = 0;
    uint64_t random = 1;
    for (unsigned round = 0; round < rounds; round++) {
        random = random * 6364136223846793005ULL + 1442695040888963407ULL;
        unsigned path = (unsigned)(random >> 40) % PATH_COUNT;
        step(path, PATH_STEPS, path % hints);
    }
    sb_stack_cache_free(cache);
    cache = NULL;
}

static void stacks_of_one_depth_are_never_confused(void **state)
{
    (void)state;
    walk(50000, 1);
    assert_int_equal(wrong, 0);
    assert_true(hits > 0);
}

static void most_stacks_are_recognised(void **state)
{
    (void)state;
    walk(50000, PATH_COUNT);
    assert_int_equal(wrong, 0);
    assert_in_range(hits, 40000, 50000);
}

/* The cache expects the stack that came next last time. */
static void a_break_in_a_repeating_order_is_noticed(void **state)
{
    (void)state;
    hits = wrong = 0;
    for (unsigned round = 0; round < 3000; round++)
        step(round % 101 ? round % 2 * 4 : 1, PATH_STEPS, 0);
    sb_stack_cache_free(cache);
    cache = NULL;
    assert_int_equal(wrong, 0);
    assert_in_range(hits, 2900, 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_of_one_depth_are_never_confused),
        cmocka_unit_test(most_stacks_are_recognised),
        cmocka_unit_test(a_break_in_a_repeating_order_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
