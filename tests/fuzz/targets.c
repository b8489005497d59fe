/* libFuzzer targets for the parsers. FUZZ_TARGET chooses one, and the working folder holds the
 * sound files that run.py made: a segment and its symbols.json, of which a target replaces one. */
#include "cli/common/input.h"
#include "cli/common/report_flags.h"
#include "command_line/invocation.h"
#include "command_line/secrets.h"
#include "compare/check/allow_list.h"
#include "device_code/instructions.h"
#include "recording/budget.h"
#include "recording/checkpoints/checkpoint.h"
#include "recording/gpu_processes.h"
#include "recording/packing/columns.h"
#include "recording/reader/reader.h"
#include "support/fatbin.h"
#include "symbols/elf/line_program.h"
#include "symbols/names/demangle.h"
#include "symbols/names/short_name.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define PROCESS "host-1-00000000"
#define SEGMENT PROCESS ".000000" SB_SEGMENT_SUFFIX
#define MAX_SHORT_NAME_BYTES 60

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static _Noreturn void fail(const char *condition)
{
    fprintf(stderr, "not true: %s\n", condition);
    abort();
}

static void write_file(const char *path, const void *data, size_t bytes)
{
    unlink(path);
    FILE *file = fopen(path, "w");
    REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

static char *text_of(const uint8_t *data, size_t bytes)
{
    return memcpy(sb_allocate(bytes + 1), data, bytes);
}

static void check_formats(const struct sb_result *result, bool all)
{
    struct sb_report_options options = {.all = all, .threads = all, .stacks = all};
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    sb_report_text(result, &options, out);
    sb_report_text(result, &(struct sb_report_options){.all = all, .kernels = true}, out);
    sb_report_json(result, &options, out);
    sb_report_openmetrics(result, &options, out);
    fflush(out);
    REQUIRE(!memchr(text, '\033', bytes) && !memchr(text, '\r', bytes));
    if (all)
        sb_report_html(result, &options, out);
    fclose(out);
    free(text);
}

/* The input's length picks the options, so that both ways are tried. */
static void report_on(char *path, size_t input_bytes)
{
    bool all = input_bytes / SB_WORD_BYTES % 2;
    struct sb_analysis_options options = {.stacks = all && !sb_names_a_report(path)};
    struct sb_result *result = NULL;
    struct sb_error error = {""};
    if (sb_read_input(&path, 1, &options, &result, &error) < 0) {
        REQUIRE(error.message[0]);
        return;
    }
    SB_EACH (stall, result->stalls) {
        uint64_t causes_ns = 0;
        SB_EACH (cause, stall->causes)
            causes_ns += cause->ns;
        REQUIRE(causes_ns == stall->total_ns);
    }
    check_formats(result, all);
    sb_result_free(result);
}

static void fuzz_recording(const uint8_t *data, size_t bytes)
{
    write_file(SEGMENT, data, bytes);
    report_on(".", bytes);
}

/* Mutations would hardly ever get past zstd, so what is not packed yet is packed here. */
static void write_packed(const char *path, const uint8_t *data, size_t bytes)
{
    size_t capacity = ZSTD_compressBound(bytes);
    void *packed = sb_allocate(capacity);
    if (ZSTD_getFrameContentSize(data, bytes) == ZSTD_CONTENTSIZE_ERROR)
        write_file(path, packed, ZSTD_compress(packed, capacity, data, bytes, -5));
    else
        write_file(path, data, bytes);
    free(packed);
}

static void fuzz_packed(const uint8_t *data, size_t bytes)
{
    unlink(SEGMENT);
    write_packed(SEGMENT ".zst", data, bytes);
    report_on(".", bytes);
}

/* The input stands for the first segment. A checkpoint that is made from it must open in turn. */
static void fuzz_checkpoint(const uint8_t *data, size_t bytes)
{
    static const struct {
        struct sb_segment_header header;
        struct sb_next_segment_record link;
    } second = {{SB_SEGMENT_MAGIC, SB_FORMAT_VERSION, 1}, {.header = {SB_RECORD_NEXT_SEGMENT, 1}}};
    unlink(SEGMENT);
    write_packed(PROCESS SB_CHECKPOINT_SUFFIX, data, bytes);
    write_file(PROCESS ".000001" SB_SEGMENT_SUFFIX, &second, sizeof second);
    report_on(".", bytes);

    sb_bytes checkpoint = {0};
    struct sb_process_files files = {.prefix = PROCESS, .segment_count = 2};
    struct sb_reader *reader = NULL;
    struct sb_error error;
    if (sb_checkpoint_make(&files, &checkpoint, &error) == 0) {
        files.seek_checkpoint = &checkpoint;
        REQUIRE(sb_reader_open(&files, &reader, &error) == 0);
        int status = 1;
        for (union sb_record record; status > 0;)
            status = sb_reader_next(reader, &record, &error);
        REQUIRE(status == 0);
    }
    sb_reader_close(reader);
    free(checkpoint.items);
}

static void take_gpu_processes(const struct sb_gpu_processes *sample, void *unused)
{
    (void)unused;
    REQUIRE(strlen(sample->host) < sizeof sample->host && sample->at_ns <= SB_MAX_TIME_NS);
}

static void fuzz_gpu_processes(const uint8_t *data, size_t bytes)
{
    write_file(SB_GPU_PROCESSES_NAME, data, bytes);
    sb_gpu_processes_read(".", take_gpu_processes, NULL);
}

/* The input is a fatbin, a line program, and cuobjdump's listing of a kernel named k. */
static void fuzz_binary_code(const uint8_t *data, size_t bytes)
{
    struct sb_fatbin_image image;
    uint64_t fatbin_bytes = sb_fatbin_bytes(data, bytes);
    for (uint64_t at = 0; sb_fatbin_next(data, fatbin_bytes, &at, &image);)
        REQUIRE(at <= bytes);
    sb_find_live_row(data, bytes, 0x1010);
    sb_find_file_md5(data, bytes, 1);
    char *listing = text_of(data, bytes);
    struct sb_instructions counts;
    sb_count_instructions(listing, "k", &counts);
    free(listing);
}

/* Joins the input as columns, and splits it as a segment, which must come back as it was. */
static void fuzz_columns(const uint8_t *data, size_t bytes)
{
    static uint8_t segment[SB_MAX_SEGMENT_BYTES];
    REQUIRE(sb_columns_join(data, bytes, segment, sizeof segment) <= sizeof segment);

    struct sb_columns columns = {0};
    if (sb_columns_split(data, bytes, &columns)) {
        char *packed = NULL;
        size_t packed_bytes = 0;
        FILE *out = open_memstream(&packed, &packed_bytes);
        fwrite(&columns.header, sizeof columns.header, 1, out);
        for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
            if (columns.columns[i].count)
                fwrite(columns.columns[i].items, 1, columns.columns[i].count, out);
        fclose(out);
        REQUIRE(sb_columns_join((uint8_t *)packed, packed_bytes, segment, sizeof segment) == bytes);
        REQUIRE(memcmp(segment, data, bytes) == 0);
        free(packed);
    }
    sb_columns_free(&columns);
}

static void fuzz_symbols(const uint8_t *data, size_t bytes)
{
    write_file("symbols.json", data, bytes);
    report_on(".", bytes);
}

static void fuzz_report(const uint8_t *data, size_t bytes)
{
    write_file("input.json", data, bytes);
    report_on("input.json", bytes);
}

static void fuzz_allow_list(const uint8_t *data, size_t bytes)
{
    static const struct sb_site site = {.file = "/src/a.cu", .function = "A::step()", .line = 58};
    struct sb_allow_list list = {0};
    struct sb_error error;
    write_file("allowed", data, bytes);
    if (sb_allow_list_read(&list, "allowed", &error) == 0) {
        sb_allows(&list, &site, SB_RULE_NEW_SYNC);
        sb_allows(&list, NULL, SB_RULE_BUDGET);
    }
    sb_allow_list_free(&list);
}

static void fuzz_names(const uint8_t *data, size_t bytes)
{
    char *name = text_of(data, bytes);
    char *demangled = sb_demangle(name);
    char *kernel = sb_short_kernel_name(demangled);
    REQUIRE(strlen(kernel) <= MAX_SHORT_NAME_BYTES);
    free(kernel);
    free(sb_short_function_name(demangled));
    free(demangled);
    free(name);
}

/* The input is a command's words, each ended by a zero byte. The first is every other kind of text.
 */
static void fuzz_command(const uint8_t *data, size_t bytes)
{
    char *text = text_of(data, bytes);
    free(sb_hide_in_joined(text));
    free(sb_hide_in_source(text));
    free(sb_invocation_decode(text));
    char **words = sb_split_words(text, bytes);
    char *encoded = sb_invocation_encode("/", words);
    char **decoded = sb_invocation_decode(encoded);
    REQUIRE(strcmp(decoded[0], "/") == 0);
    REQUIRE(!decoded[1] || sb_word_count(decoded + 1) == sb_word_count(words));
    free(decoded);
    free(encoded);
    free(words);
    free(text);
}

/* The input is the value of every flag, and a size. */
static void fuzz_flags(const uint8_t *data, size_t bytes)
{
    char *value = text_of(data, bytes);
    struct sb_report_request request = {0};
    struct sb_error error;
    for (int flag = SB_FLAG_ALL; flag < SB_FLAG_FIRST_FREE; flag++) {
        optarg = value;
        sb_take_report_flag(&request, flag, (char *[]){"report", value, NULL}, &error);
    }
    REQUIRE(request.analysis.from_ns < SB_MAX_TIME_NS && request.analysis.last_ns < SB_MAX_TIME_NS);
    uint64_t max_bytes = SB_LEAST_MAX_BYTES;
    sb_parse_max_size(value, &max_bytes);
    REQUIRE(max_bytes >= SB_LEAST_MAX_BYTES);
    sb_report_request_free(&request);
    free(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const struct {
        const char *name;
        void (*run)(const uint8_t *data, size_t bytes);
    } targets[] = {
        {"recording", fuzz_recording},
        {"packed", fuzz_packed},
        {"checkpoint", fuzz_checkpoint},
        {"columns", fuzz_columns},
        {"symbols", fuzz_symbols},
        {"report", fuzz_report},
        {"gpu_processes", fuzz_gpu_processes},
        {"binary_code", fuzz_binary_code},
        {"allow_list", fuzz_allow_list},
        {"names", fuzz_names},
        {"command", fuzz_command},
        {"flags", fuzz_flags},
    };
    const char *chosen = getenv("FUZZ_TARGET");
    for (size_t i = 0; chosen && i < SB_LENGTH(targets); i++) {
        if (strcmp(chosen, targets[i].name) == 0) {
            targets[i].run(data, bytes);
            return 0;
        }
    }
    fail("FUZZ_TARGET names a target");
}
