/* Holds the handle map to a plain array, with more handles than it can answer for without its lock.
 */
#include "core/handle_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#define HANDLES 3000
#define KERNELS 150

/* Scattered as a heap's addresses are, but the same in every run. */
static const void *handle_at(int index)
{
    return (const void *)(0x7f0000000000ULL + 16ULL * index * index * index);
}

static void every_answer_is_the_latest_value(void **state)
{
    (void)state;
    static struct sb_handle_map map = SB_HANDLE_MAP_INITIALIZER;
    static uint64_t expected[HANDLES];
    unsigned seed = 1;
    for (int step = 1; step <= 300000; step++) {
        int index = rand_r(&seed) % HANDLES;
        assert_int_equal(sb_handle_map_get(&map, handle_at(index)), expected[index]);
        index = rand_r(&seed) % HANDLES;
        expected[index] = (uint64_t)rand_r(&seed) % 8;
        sb_handle_map_set(&map, handle_at(index), expected[index]);
        if (step % 50000 == 0) {
            sb_handle_map_clear_bits(&map, 2);
            for (index = 0; index < HANDLES; index++)
                expected[index] &= ~2ULL;
        }
    }
}

/* Only a handle that has been evicted needs the lock. */
static void handles_that_share_a_set_need_no_lock(void **state)
{
    (void)state;
    static struct sb_handle_map map = SB_HANDLE_MAP_INITIALIZER;
    for (int index = 0; index < KERNELS; index++)
        sb_handle_map_set(&map, handle_at(index), (uint64_t)index + 1);
    for (int index = 0; index < KERNELS; index++)
        assert_int_equal(sb_handle_map_get(&map, handle_at(index)), index + 1);
    assert_int_equal(map.evictions, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_answer_is_the_latest_value),
        cmocka_unit_test(handles_that_share_a_set_need_no_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
