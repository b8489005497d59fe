/* Holds the walk of a thread's own stack against glibc's backtrace. */
#include "loader/modules.h"
#include "stacks/own_walk.h"

#include <alloca.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#define MAX_FRAMES 64
#define APART __attribute__((noinline))

static _Thread_local struct {
    struct sb_own_walk walk;
    void *found[MAX_FRAMES];
    void *truth[MAX_FRAMES];
    size_t true_count;
} seen;

static volatile size_t spare_bytes = 200;
static _Thread_local volatile unsigned sink;

uint64_t sb_modules_generation(void)
{
    return 0;
}

APART static void walk_alone(void)
{
    seen.walk = sb_walk_own_stack(0, seen.found, MAX_FRAMES);
    sink++;
}

APART static void walk_both(void)
{
    seen.walk = sb_walk_own_stack(0, seen.found, MAX_FRAMES);
    seen.true_count = (size_t)backtrace(seen.truth, MAX_FRAMES);
    sink++;
}

/* The first address is that of each one's own call. A sanitizer's backtrace has one more. */
static bool agrees(void)
{
    size_t count = seen.walk.count;
    return !seen.walk.needs_all_registers && count > 2 && seen.true_count - count <= 1 &&
           !memcmp(seen.found + 1, seen.truth + seen.true_count - count + 1,
                   (count - 1) * sizeof(void *));
}

APART static void below_alloca(void)
{
    volatile char *spare = alloca(spare_bytes);
    spare[0] = 1;
    walk_both();
    sink += spare[0];
}

APART static int compare(const void *left, const void *right)
{
    volatile char large[20000];
    large[0] = left == right;
    below_alloca();
    return large[0];
}

static void it_agrees_through_libc_large_frames_and_alloca(void **state)
{
    (void)state;
    qsort((int[]){1, 2}, 2, sizeof(int), compare);
    assert_true(agrees());
}

static void *count_disagreements(void *count)
{
    for (unsigned i = 0; i < 2000; i++) {
        (i % 2 ? below_alloca : walk_both)();
        *(atomic_uint *)count += !agrees();
    }
    return NULL;
}

static void threads_share_the_rules(void **state)
{
    (void)state;
    pthread_t threads[4];
    atomic_uint count = 0;
    for (size_t i = 0; i < SB_LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_disagreements, &count), 0);
    for (size_t i = 0; i < SB_LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(count, 0);
}

static void it_stores_no_more_than_there_is_room_for(void **state)
{
    (void)state;
    void *addresses[3] = {0};
    assert_int_equal(sb_walk_own_stack(0, addresses, 2).count, 2);
    assert_null(addresses[2]);
}

#if defined(__x86_64__)

static void handle(int signal)
{
    (void)signal;
    walk_both();
}

static void a_signals_frame_is_left_to_glibc(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGUSR1);
    assert_true(seen.walk.needs_all_registers);
}

/* Runs code that has no table, and that calls walk_alone with the frame pointer that it chooses. */
APART static void run_generated(const char *sets_frame_pointer, uintptr_t value)
{
    char code[] = "\x55...\xff\xd7\x5d\xc3"; /* push %rbp; …; call *%rdi; pop %rbp; ret */
    memcpy(code + 1, sets_frame_pointer, 3);
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    void (*generated)(void (*)(void), uintptr_t);
    memcpy(page, code, sizeof code);
    memcpy(&generated, &page, sizeof page);
    generated(walk_alone, value);
    munmap(page, sizeof code);
}

#define FROM_STACK_POINTER "\x48\x89\xe5"
#define FROM_ARGUMENT "\x48\x89\xf5"

static void it_follows_the_frame_pointer_through_generated_code(void **state)
{
    (void)state;
    walk_both();
    size_t count = seen.walk.count;
    void *outermost = seen.found[count - 1];
    run_generated(FROM_STACK_POINTER, 0);
    assert_int_equal(seen.walk.count, count + 2);
    assert_ptr_equal(seen.found[count + 1], outermost);
}

static void *count_frames_towards(void *address)
{
    run_generated(FROM_ARGUMENT, (uintptr_t)address);
    return (void *)seen.walk.count;
}

static void a_false_frame_pointer_ends_it(void **state)
{
    (void)state;
    const uintptr_t values[] = {0, 1, UINTPTR_MAX - 7, (uintptr_t)&spare_bytes};
    for (size_t i = 0; i < SB_LENGTH(values); i++) {
        run_generated(FROM_ARGUMENT, values[i]);
        assert_int_equal(seen.walk.count, 2);
    }
    const size_t bytes = 1 << 20;
    char *stack = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(stack + bytes, bytes, PROT_NONE), 0);
    pthread_attr_t attributes;
    pthread_t thread;
    void *count = NULL;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, bytes);
    assert_int_equal(pthread_create(&thread, &attributes, count_frames_towards, stack + bytes), 0);
    pthread_join(thread, &count);
    pthread_attr_destroy(&attributes);
    assert_int_equal((uintptr_t)count, 2);
    munmap(stack, 2 * bytes);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_through_libc_large_frames_and_alloca),
        cmocka_unit_test(threads_share_the_rules),
        cmocka_unit_test(it_stores_no_more_than_there_is_room_for),
#if defined(__x86_64__)
        cmocka_unit_test(a_signals_frame_is_left_to_glibc),
        cmocka_unit_test(it_follows_the_frame_pointer_through_generated_code),
        cmocka_unit_test(a_false_frame_pointer_ends_it),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
