/* The text report's wording and layout, on hand-made results. */
#include "analysis/verdict/verdict.h"
#include "report/report.h"
#include "support/units.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define S UINT64_C(1000000000)

#define LIST_OF(list, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(list).items) given[] = {__VA_ARGS__};                                         \
        (list).items = memcpy(keep(sizeof given), given, sizeof given);                            \
        (list).count = SB_LENGTH(given);                                                           \
    } while (0)

#define MAX_ITEMS 256

static struct sb_result result;
static struct sb_report_options options;
static struct sb_site sites[MAX_ITEMS];
static char *text;

static void *keep(size_t bytes)
{
    return *SB_APPEND(result.allocations) = sb_allocate(bytes);
}

static const char *pooled(const char *name)
{
    return sb_intern(&result.strings, name);
}

static int set_up(void **state)
{
    (void)state;
    result = (struct sb_result){0};
    options = (struct sb_report_options){0};
    for (uint32_t line = 0; line < MAX_ITEMS; line++)
        sites[line] = (struct sb_site){.file = "/nowhere/a.cu", .line = line, .function = "step()"};
    result.stalls.items = keep(MAX_ITEMS * sizeof *result.stalls.items);
    LIST_OF(result.processes, {.pid = 7, .rank = -1, .wall_ns = 3 * S, .covered_ns = 3 * S});
    LIST_OF(result.processes.items[0].threads, {.tid = 7, .main = true, .calls = 1});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    SB_EACH (allocation, result.allocations)
        free(*allocation);
    free(result.allocations.items);
    sb_string_pool_clear(&result.strings);
    free(text);
    text = NULL;
    return 0;
}

static struct sb_stall *add_stall(const char *call, uint32_t line, uint64_t count)
{
    struct sb_stall *stall = &result.stalls.items[result.stalls.count++];
    *stall = (struct sb_stall){.call = pooled(call), .site = &sites[line], .count = count};
    stall->causes.items = keep(MAX_ITEMS * sizeof *stall->causes.items);
    return stall;
}

static struct sb_cause *add_cause(struct sb_stall *stall, enum sb_cause_kind kind, const char *name,
                                  uint32_t line, uint64_t ns)
{
    struct sb_cause *cause = &stall->causes.items[stall->causes.count++];
    cause->key = (struct sb_cause_key){pooled(name), line ? &sites[line] : NULL, .kind = kind};
    cause->ns = ns;
    stall->total_ns += ns;
    stall->by_kind_ns[kind] += ns;
    stall->median_ns = stall->p99_ns = stall->max_ns = stall->total_ns / stall->count;
    result.processes.items[0].threads.items[0].total_ns += ns;
    result.processes.items[0].threads.items[0].by_kind_ns[kind] += ns;
    return cause;
}

static struct sb_stall *add_copy(uint32_t line, uint64_t count, uint64_t bytes, uint64_t ns)
{
    struct sb_stall *stall = add_stall("cudaMemcpy", line, count);
    LIST_OF(stall->copies,
            {SB_MEMORY_DEVICE, SB_MEMORY_PAGEABLE, count, count * bytes, .own_ns = ns});
    add_cause(stall, SB_CAUSE_TRANSFER, NULL, 0, ns);
    return stall;
}

static struct sb_stall *add_sync(void)
{
    return add_stall("cudaDeviceSynchronize", 20, 1);
}

static void make_job(void)
{
    struct sb_process first = result.processes.items[0];
    LIST_OF(result.processes, first, first, first);
    for (int32_t rank = 0; rank < 3; rank++)
        result.processes.items[rank].rank = rank;
}

/* Returns the number of lines, and checks the margin on the way. */
static size_t render(void)
{
    size_t size = 0;
    free(text);
    FILE *out = open_memstream(&text, &size);
    sb_decide_verdict(&result);
    sb_report_text(&result, &options, out);
    fclose(out);
    if (getenv("SHOW_REPORTS")) /* for whoever is changing the layout */
        puts(text);
    size_t lines = 0;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        if (lines++ > 0 && !options.colour && strcspn(line, "\n") > 100)
            fail_msg("too wide:\n%s", line);
    return lines;
}

static void assert_verdict(const char *expected)
{
    render();
    assert_string_equal(sb_intern_bytes(&result.strings, text, strcspn(text, "\n")), expected);
}

static void assert_says(const char *phrase)
{
    if (!strstr(text, phrase))
        fail_msg("no \"%s\" in:\n%s", phrase, text);
}

static void assert_omits(const char *phrase)
{
    if (strstr(text, phrase))
        fail_msg("\"%s\" in:\n%s", phrase, text);
}

#define CASE(name) static void name(void **state __attribute__((unused)))

CASE(figures_round_into_the_next_unit)
{
    assert_string_equal(sb_duration(999).text, "999 ns");
    assert_string_equal(sb_duration(999600).text, "1.00 ms");
    assert_string_equal(sb_duration(9996 * MS).text, "10.0 s");
    assert_string_equal(sb_duration(1800 * S).text, "30.0 min");
    assert_string_equal(sb_number(20000000).text, "20,000,000");
    assert_string_equal(sb_percent(999999, 1000000).text, "99.9%");
    assert_string_equal(sb_percent(5, 5).text, "100%");
}

CASE(copy_behind_a_kernel_is_acquitted)
{
    add_cause(add_stall("cudaMalloc", 3, 1), SB_CAUSE_STARTUP, "context", 0, 2500 * MS);
    LIST_OF(result.startup, {"context", "a", 2 * S}, {"driver", "a", 400 * MS},
            {"context", "b", 100 * MS});
    struct sb_cause *kernel =
        add_cause(add_copy(58, 10, 200000, MS), SB_CAUSE_KERNEL, "move(Body*, int)", 57, 400 * MS);
    kernel->geometry = &(struct sb_geometry){{1024, 1, 1}, {1, 1, 1}, 0};
    assert_verdict("cudaMemcpy at a.cu:58 is not slow: 99.8% of its 401 ms was a wait for kernel "
                   "move.");
    assert_says("Of 3.00 s, the main thread waited 2.50 s for start-up, 400 ms for kernels and");
    assert_says("400 ms  kernel move<<<1024, 1>>>, launched at a.cu:57\n");
    assert_says("its own transfer: 10 x 200 kB from device to pageable host, 2.00 GB/s\n");
    assert_says("Start-up took 2.50 s: context 2.10 s, driver 400 ms.\n");
    assert_omits("cudaMalloc");
}

CASE(copy_behind_mixed_work_is_acquitted_for_all_of_it)
{
    struct sb_stall *copy = add_copy(58, 1, 4, 40 * MS);
    add_cause(copy, SB_CAUSE_KERNEL, "k()", 57, 560 * MS);
    add_cause(copy, SB_CAUSE_CALLBACK, "log_it", 56, 400 * MS);
    assert_verdict("cudaMemcpy at a.cu:58 is not slow: 96% of its 1.00 s was a wait, above all for "
                   "kernel k.");
}

CASE(a_polling_loop_that_oversleeps_is_not_the_drivers_work)
{
    struct sb_stall *loop = add_stall("cudaStreamQuery", 4, 1);
    loop->polls = 2;
    add_cause(loop, SB_CAUSE_DRIVER, NULL, 0, 400 * MS);
    add_cause(loop, SB_CAUSE_KERNEL, "k()", 2, 100 * MS);
    assert_verdict("cudaStreamQuery at a.cu:4 spent 400 ms asleep after the work had ended, and "
                   "100 ms waiting for the GPU.");
}

CASE(copy_that_half_waits_is_not_acquitted)
{
    add_cause(add_copy(58, 1, 1 << 30, 400 * MS), SB_CAUSE_KERNEL, "k()", 57, 600 * MS);
    assert_verdict("cudaMemcpy at a.cu:58 spent 60% of its 1.00 s waiting for kernel k, launched "
                   "at a.cu:57.");
}

CASE(each_awaited_kind_has_its_words)
{
    static const struct {
        enum sb_cause_kind kind;
        const char *name, *words;
    } kinds[] = {
        {SB_CAUSE_KERNEL, "k(int)", "kernel k, launched"},
        {SB_CAUSE_GRAPH, "a(); b(); c(); d()", "a graph (a, b, c and 1 more), launched"},
        {SB_CAUSE_COPY, "cudaMemcpyAsync", "an earlier cudaMemcpyAsync, enqueued"},
        {SB_CAUSE_CALLBACK, "log_it", "host function log_it(), enqueued"},
        {SB_CAUSE_EXTERNAL, "cuStreamWaitValue32",
         "an outside signal (cuStreamWaitValue32), enqueued"},
    };
    for (size_t i = 0; i < SB_LENGTH(kinds); i++) {
        result.stalls.count = 0;
        add_cause(add_sync(), kinds[i].kind, kinds[i].name, 9, 2 * S);
        assert_verdict(sb_intern_format(
            &result.strings, "cudaDeviceSynchronize at a.cu:20 waited 2.00 s for %s at a.cu:9.",
            kinds[i].words));
    }
}

CASE(own_time_has_its_words)
{
    add_copy(5, 1, 1000000000, 500 * MS);
    assert_verdict("cudaMemcpy at a.cu:5 spent 500 ms on its own transfer of 1.00 GB from device "
                   "to pageable host, 2.00 GB/s.");
    add_copy(6, 200000, 4, 800 * MS);
    assert_verdict("cudaMemcpy at a.cu:6 spent 800 ms on 200,000 copies of 4 B: the cost is per "
                   "call (4.00 us each), not bandwidth.");
    add_cause(add_stall("cudaMallocHost", 7, 3), SB_CAUSE_DRIVER, NULL, 0, S);
    assert_verdict("cudaMallocHost at a.cu:7 spent 1.00 s on its own work in the driver, over 3 "
                   "calls; it did not wait for the GPU.");
    struct sb_cause *cause =
        add_cause(add_stall("cudaMalloc", 8, 1), SB_CAUSE_UNEXPLAINED, NULL, 0, 2 * S);
    LIST_OF(cause->suspects, {"cudaFree", &sites[40], 2 * S});
    assert_verdict("cudaMalloc at a.cu:8 took 2.00 s, of which 100% is unexplained; cudaFree at "
                   "a.cu:40 may have held it up.");
    assert_says("suspect: cudaFree at a.cu:40 (2.00 s)");
}

CASE(background_and_startup_are_never_the_verdict)
{
    struct sb_stall *watchdog = add_stall("cudaEventQuery", 4, 1);
    watchdog->background = true;
    add_cause(watchdog, SB_CAUSE_KERNEL, "k()", 2, 2 * S);
    add_cause(add_stall("cudaFree", 3, 1), SB_CAUSE_STARTUP, "context", 0, 300 * MS);
    assert_verdict("Nothing stalled but start-up, which took 300 ms.");
    options.all = true;
    assert_verdict("Nothing stalled but start-up, which took 300 ms.");
    assert_says("in a thread that only polls");
}

CASE(starved_gpu_is_the_verdict)
{
    result.gpu_starved = true;
    LIST_OF(result.processes.items[0].devices, {.span_ns = 2 * S, .busy_ns = 200 * MS});
    add_cause(add_sync(), SB_CAUSE_KERNEL, "k()", 2, MS);
    assert_verdict(
        "The GPU is starved: it had work only about 10% of the time, and the host hardly "
        "waited for it; the largest stall is cudaDeviceSynchronize at a.cu:20, 1.00 ms.");
}

CASE(many_kernels_roll_up_by_line)
{
    sites[88] = (struct sb_site){.file = "/nowhere/train.py", .line = 88, .python = true};
    struct sb_stall *stall = add_copy(88, 100, 4, MS);
    stall->via = "Tensor.item";
    for (uint32_t i = 0; i < 212; i++)
        add_cause(stall, SB_CAUSE_KERNEL, sb_intern_format(&result.strings, "k%u()", i),
                  i < 200 ? 52 : i - 100, 200 * MS);
    assert_verdict("Tensor.item at train.py:88 waited 42.4 s for 212 kernels, most launched at "
                   "a.cu:52.");
    assert_says("40.0 s  200 kernels, longest k0, launched at a.cu:52\n");
    options.grouping = SB_GROUP_BY_KERNEL;
    render();
    assert_says("200 ms  kernel k0, launched at a.cu:52\n");
    assert_says("Left out: 207 causes.");
}

CASE(a_library_call_is_one_entry)
{
    struct sb_stall *copy = add_stall("cudaMemcpyAsync", 31, 1000);
    struct sb_stall *sync = add_stall("cudaStreamSynchronize", 31, 1000);
    copy->via = sync->via = "thrust::copy";
    LIST_OF(copy->copies, {SB_MEMORY_PINNED, SB_MEMORY_DEVICE, 1000, .bytes = 1000000000});
    add_cause(copy, SB_CAUSE_DRIVER, NULL, 0, 3 * MS);
    add_cause(sync, SB_CAUSE_COPY, "cudaMemcpyAsync", 31, 100 * MS);
    assert_verdict("thrust::copy at a.cu:31 spent 100 ms on its own transfer of 1.00 GB from "
                   "pinned host to device, 10.0 GB/s.");
    assert_says("103 ms  thrust::copy at a.cu:31");
    assert_says("through cudaStreamSynchronize and cudaMemcpyAsync");
    assert_omits("earlier cudaMemcpyAsync");
}

CASE(small_copies_do_not_push_out_longer_allocations)
{
    for (uint32_t line = 1; line <= 12; line++)
        add_cause(add_stall("cudaMalloc", line, 1), SB_CAUSE_DRIVER, NULL, 0, (200 - line) * US);
    add_copy(31, 1, 4096, 24 * US);
    add_copy(32, 1, 4096, 8 * US);
    add_cause(add_copy(35, 1, 4096, 12 * US), SB_CAUSE_KERNEL, "product()", 34, 3 * US);
    assert_in_range(render(), 1, 24);
    assert_says("cudaMalloc at a.cu:2");
    assert_says("cudaMalloc at a.cu:4");
    assert_null(strstr(text, "cudaMemcpy"));
}

CASE(what_a_total_hides_is_remarked)
{
    struct sb_stall *stall = add_stall("cudaStreamSynchronize", 20, 500);
    struct sb_cause *cause = add_cause(stall, SB_CAUSE_KERNEL, "k()", 9, 2 * S);
    cause->why = "the legacy stream joins stream 7";
    cause->estimated_ns = cause->queued_ns = S;
    cause->ambiguous = true;
    LIST_OF(cause->contended_with, {"other(int)", &sites[8], S});
    stall->first = (struct sb_instance){.at_ns = S, .ns = 90 * MS};
    stall->first_differs = true;
    stall->later_median_ns = 4 * MS;
    LIST_OF(stall->worst, {.at_ns = 2500 * MS, .ns = 300 * MS}, stall->first);
    render();
    assert_says("(estimated) (ambiguous)\n");
    assert_says("why: the legacy stream joins stream 7\n");
    assert_says("1.00 s of that it was queued");
    assert_says("shared the GPU with other at a.cu:8 (1.00 s)\n");
    assert_says("the first call took 90.0 ms, later ones 4.00 ms each\n");
    assert_says("median call 4.00 ms, p99 4.00 ms, worst 300 ms at 2.500 s\n");
    stall->worst.items[0].ns = 5 * MS;
    render();
    assert_omits("worst");
}

CASE(a_job_names_its_odd_rank)
{
    struct sb_stall *stall = add_sync();
    add_cause(stall, SB_CAUSE_KERNEL, "ncclAllReduce()", 9, 2 * S)->communication = true;
    make_job();
    LIST_OF(stall->threads, {.process = 0}, {.process = 1}, {.process = 2});
    stall->spread = &(struct sb_spread){10 * MS, S, S, true, 2, 10 * MS};
    assert_verdict("Summed over 3 ranks, cudaDeviceSynchronize at a.cu:20 waited 2.00 s for "
                   "communication (ncclAllReduce), launched at a.cu:9.");
    assert_says("rank 1, the median of 3, waited");
    assert_says("rank 2 is the odd one out, with 10.0 ms");

    LIST_OF(result.shared_gpus, {.host = "n1"});
    LIST_OF(result.shared_gpus.items[0].processes, 0, 2);
    assert_verdict("Ranks 0 and 2 share one GPU on n1, which slows every kernel.");
}

CASE(calls_that_never_returned_come_first)
{
    add_copy(5, 1, 1 << 20, MS);
    make_job();
    struct sb_waiting hung = {.call = "cudaFree", .site = &sites[30], .tid = 7, .for_ns = 9 * S};
    hung.has_on = true;
    hung.on = (struct sb_cause_key){"spin()", &sites[29], .kind = SB_CAUSE_KERNEL};
    LIST_OF(result.waiting, hung, hung, {.call = "cudaMalloc", .site = &sites[2], .process = 2});
    assert_verdict("Rank 0's main thread, like 1 other, was still in cudaFree at a.cu:30 after "
                   "9.00 s, waiting for kernel spin, launched at a.cu:29.");
    assert_says("\nRank 2's thread 0 was still in cudaMalloc at a.cu:2");
}

CASE(the_worst_result_fits_a_tall_screen)
{
    char *words = keep(2000);
    for (size_t i = 0; i < 1999; i++)
        words[i] = i % 7 ? 'w' : ' ';
    result.waiting.items = keep(50 * sizeof *result.waiting.items);
    result.notes.items = keep(50 * sizeof *result.notes.items);
    for (uint32_t i = 0; i < 50; i++) {
        struct sb_stall *stall = add_stall(words, i + 1, 1);
        stall->role = words;
        for (uint32_t line = 1; line < 9; line++) {
            struct sb_cause *cause = add_cause(stall, SB_CAUSE_KERNEL, "k()", line, S);
            cause->why = cause->role = cause->key.range = words;
        }
        result.waiting.items[result.waiting.count++] =
            (struct sb_waiting){.call = words, .site = &sites[i + 1]};
        result.notes.items[result.notes.count++] = (struct sb_note){.text = words};
    }
    options.folder = "rec";
    assert_in_range(render(), 1, 40);
    assert_says("stallblame report --all rec\n");
    options.all = true;
    assert_true(render() > 50 * 8);
    assert_omits("Left out");
}

CASE(names_cannot_reach_the_terminal)
{
    add_cause(add_sync(), SB_CAUSE_KERNEL, "k", 9, S)->why = "a\033[2Jb\xc2\x9b"
                                                             "c\xe2\x80\xae\xe2\x80\xac"
                                                             "d\xff\r\n\xc3\xa9";
    render();
    assert_says("why: a?[2Jb?c??d???\xc3\xa9\n");
    assert_omits("\033");
    options.colour = true;
    render();
    assert_says("\033[0m\n");
    assert_omits("\033[2J");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(figures_round_into_the_next_unit),
        TEST(copy_behind_a_kernel_is_acquitted),
        TEST(copy_that_half_waits_is_not_acquitted),
        TEST(copy_behind_mixed_work_is_acquitted_for_all_of_it),
        TEST(a_polling_loop_that_oversleeps_is_not_the_drivers_work),
        TEST(each_awaited_kind_has_its_words),
        TEST(own_time_has_its_words),
        TEST(background_and_startup_are_never_the_verdict),
        TEST(starved_gpu_is_the_verdict),
        TEST(many_kernels_roll_up_by_line),
        TEST(a_library_call_is_one_entry),
        TEST(small_copies_do_not_push_out_longer_allocations),
        TEST(what_a_total_hides_is_remarked),
        TEST(a_job_names_its_odd_rank),
        TEST(calls_that_never_returned_come_first),
        TEST(the_worst_result_fits_a_tall_screen),
        TEST(names_cannot_reach_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
