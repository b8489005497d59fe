/* Pages that are lent out must stay mapped, whatever the writer does meanwhile, and no longer. */
#include "recording/writer.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define RECORD_BYTES 64
#define AHEAD_BYTES (64U << 10)

static char folder[PATH_MAX / 2];
static struct sb_writer writer;

static int open_writer(void **state)
{
    (void)state;
    char prefix[PATH_MAX];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/writer-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return -1;
    snprintf(prefix, sizeof prefix, "%s/process", folder);
    return sb_writer_open(&writer, prefix);
}

static int remove_recording(void **state)
{
    (void)state;
    char pattern[PATH_MAX];
    glob_t found;
    sb_writer_close(&writer, 0, 0);
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    if (glob(pattern, 0, NULL, &found) != 0)
        return -1;
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return rmdir(folder);
}

static uint8_t *append(void)
{
    void *room = NULL;
    assert_int_equal(sb_writer_reserve(&writer, RECORD_BYTES, &room), 0);
    memset((uint8_t *)room + SB_WORD_BYTES, 0xab, RECORD_BYTES - SB_WORD_BYTES);
    assert_int_equal(sb_writer_commit(&writer, SB_RECORD_HEARTBEAT, RECORD_BYTES), 0);
    return room;
}

static struct sb_pages append_until_lent(void)
{
    struct sb_pages pages;
    for (int records = 0; !sb_writer_lend_pages(&writer, AHEAD_BYTES, &pages); records++) {
        assert_in_range(records, 0, 100000);
        append();
    }
    return pages;
}

static bool is_mapped(const struct sb_pages *pages)
{
    return msync(pages->segment, pages->segment_bytes, MS_ASYNC) == 0;
}

static void pages_are_lent_before_records_reach_them(void **state)
{
    (void)state;
    append();
    for (int loan = 0; loan < 50; loan++) {
        struct sb_pages pages = append_until_lent();
        assert_in_range(pages.offset, writer.used_bytes + AHEAD_BYTES - RECORD_BYTES,
                        pages.segment_bytes);
        assert_in_range(pages.bytes, 1, pages.segment_bytes - pages.offset);
        sb_pages_populate(&pages);
        sb_writer_return_pages(&writer, &pages);
        assert_true(is_mapped(&pages));
    }
}

static void a_late_borrower_changes_no_record(void **state)
{
    (void)state;
    struct sb_pages pages = append_until_lent();
    uint8_t *record = append();
    while (record < pages.segment + pages.offset)
        record = append();
    sb_pages_populate(&pages);
    assert_int_equal(record[RECORD_BYTES - 1], 0xab);
    sb_writer_return_pages(&writer, &pages);
}

static void a_loan_outlasts_its_segment(void **state)
{
    (void)state;
    struct sb_pages pages = append_until_lent(), second;
    for (uint32_t later = writer.sequence + 2; writer.sequence < later;) {
        append();
        assert_false(sb_writer_lend_pages(&writer, AHEAD_BYTES, &second));
    }
    assert_true(is_mapped(&pages));
    sb_pages_populate(&pages);
    sb_writer_return_pages(&writer, &pages);
    assert_false(is_mapped(&pages));
    second = append_until_lent();
    sb_writer_return_pages(&writer, &second);
}

static void a_loan_outlasts_the_recording(void **state)
{
    (void)state;
    struct sb_pages pages = append_until_lent();
    sb_writer_close(&writer, 0, 0);
    assert_true(is_mapped(&pages));
    /* These pages now lie past the file's end, where a store would raise SIGBUS. */
    sb_pages_populate(&pages);
    sb_writer_return_pages(&writer, &pages);
    assert_false(is_mapped(&pages));
    assert_false(sb_writer_lend_pages(&writer, AHEAD_BYTES, &pages));
}

static void room_that_a_record_leaves_goes_to_the_next(void **state)
{
    (void)state;
    void *room = NULL;
    assert_int_equal(sb_writer_reserve(&writer, RECORD_BYTES, &room), 0);
    assert_int_equal(sb_writer_commit(&writer, SB_RECORD_HEARTBEAT, RECORD_BYTES / 2), 0);
    assert_int_equal(((struct sb_record_header *)room)->words, RECORD_BYTES / 2 / SB_WORD_BYTES);
    assert_ptr_equal(append(), (uint8_t *)room + RECORD_BYTES / 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_writer, remove_recording)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pages_are_lent_before_records_reach_them),
        TEST(a_late_borrower_changes_no_record),
        TEST(a_loan_outlasts_its_segment),
        TEST(a_loan_outlasts_the_recording),
        TEST(room_that_a_record_leaves_goes_to_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
