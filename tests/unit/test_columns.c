#include "recording/packing/columns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static uint64_t chance(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

/* Of any type and length. One word in `oddness` is zero, extreme or noise. */
static sb_bytes make_segment(size_t records, uint64_t oddness)
{
    sb_bytes segment = {0};
    sb_bytes_append(&segment, &(struct sb_segment_header){SB_SEGMENT_MAGIC, 1, 7},
                    sizeof(struct sb_segment_header));
    uint64_t now_ns = 1000000000000;
    for (size_t i = 0; i < records; i++) {
        bool is_odd = chance() % oddness == 0;
        uint64_t type = is_odd ? 1 + chance() % 30 : SB_RECORD_CALL + chance() % 4;
        uint64_t count = is_odd ? 1 + chance() % 16 : 8;
        uint64_t words[16] = {type | count << 16 | (chance() % 3) << 32, now_ns += chance() % 900};
        words[4] = 4 * i;
        for (size_t word = 1; word < count; word++) {
            uint64_t odd[] = {0, UINT64_MAX, 1ULL << 63, chance(), chance() >> chance() % 64};
            if (chance() % oddness == 0)
                words[word] = odd[chance() % SB_LENGTH(odd)];
        }
        sb_bytes_append(&segment, words, count * SB_WORD_BYTES);
    }
    return segment;
}

static sb_bytes split(const sb_bytes *segment)
{
    struct sb_columns columns;
    sb_bytes packed = {0};
    assert_true(sb_columns_split(segment->items, segment->count, &columns));
    sb_bytes_append(&packed, &columns.header, sizeof columns.header);
    for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
        sb_bytes_append(&packed, columns.columns[i].items, columns.columns[i].count);
    sb_columns_free(&columns);
    return packed;
}

static void assert_joins_to(const sb_bytes *packed, const sb_bytes *segment)
{
    uint8_t *back = sb_allocate(segment->count);
    assert_true(sb_are_columns(packed->items, packed->count));
    assert_int_equal(sb_columns_join(packed->items, packed->count, back, segment->count),
                     segment->count);
    assert_memory_equal(back, segment->items, segment->count);
    assert_int_equal(sb_columns_join(packed->items, packed->count, back, segment->count - 1), 0);
    free(back);
}

/* Returns the bytes of its columns. One time in it is off by `odd_ns`. */
static size_t round_trip_of_rounded_times(uint64_t odd_ns)
{
    sb_bytes segment = make_segment(0, 1);
    uint64_t now_ns = 1ULL << 40;
    for (size_t i = 0; i < 3000; i++) {
        uint64_t type = i % 3 == 2 ? SB_RECORD_ACTIVITY : SB_RECORD_CALL + i % 3;
        now_ns += (30 + chance() % 5) << SB_ROUNDED_TIME_BITS;
        uint64_t words[4] = {type | 4 << 16 | 1ULL << 32, now_ns + (i == 2997 ? odd_ns : 0)};
        if (type == SB_RECORD_ACTIVITY)
            words[1] = words[2] = words[3] = i;
        sb_bytes_append(&segment, words, sizeof words);
    }
    sb_bytes packed = split(&segment);
    assert_joins_to(&packed, &segment);
    free(packed.items);
    free(segment.items);
    return packed.count;
}

static void rounded_times_cost_no_low_bits(void **state)
{
    (void)state;
    assert_true(round_trip_of_rounded_times(0) + 2000 * 4 / 8 < round_trip_of_rounded_times(1));
}

static void samples_are_modelled(void **state)
{
    (void)state;
    sb_bytes segment = make_segment(0, 1);
    struct sb_host_sample_record sample = {
        .header = {SB_RECORD_HOST_SAMPLE, sizeof sample / SB_WORD_BYTES},
        .thread = 1,
        .at_ns = 1000000000000};
    for (size_t i = 0; i < 1000; i++) {
        uint64_t passed_ns = 500000 + chance() % 1000000;
        sample.at_ns += passed_ns;
        sample.cpu_ns += passed_ns;
        sample.stack = (uint32_t)(chance() % 50);
        sb_bytes_append(&segment, &sample, sizeof sample);
    }
    sb_bytes packed = split(&segment);
    assert_true(packed.count < segment.count / 4);
    assert_joins_to(&packed, &segment);
    free(packed.items);
    free(segment.items);
}

static void any_records_come_back_byte_for_byte(void **state)
{
    (void)state;
    for (uint64_t oddness = 8; oddness < 100000; oddness *= 4) {
        sb_bytes segment = make_segment(20000, oddness);
        sb_bytes packed = split(&segment);
        assert_joins_to(&packed, &segment);
        free(packed.items);
        free(segment.items);
    }
}

static void a_torn_segment_is_not_split(void **state)
{
    (void)state;
    sb_bytes segment = make_segment(100, UINT64_MAX);
    for (size_t cut = 1; cut < 64; cut++) {
        struct sb_columns columns;
        assert_false(sb_columns_split(segment.items, segment.count - cut, &columns));
        sb_columns_free(&columns);
    }
    free(segment.items);
}

static void damaged_columns_stay_within_bounds(void **state)
{
    (void)state;
    const uint8_t guard = 0xa5;
    sb_bytes segment = make_segment(60, 20);
    sb_bytes packed = split(&segment);
    uint8_t *back = sb_allocate(segment.count + 1);
    back[segment.count] = guard;
    for (size_t i = 0; i < packed.count; i++) {
        assert_int_equal(sb_columns_join(packed.items, i, back, segment.count), 0);
        uint8_t flip = (uint8_t)(1 + chance() % UINT8_MAX);
        packed.items[i] ^= flip;
        assert_true(sb_columns_join(packed.items, packed.count, back, segment.count) <=
                    segment.count);
        assert_int_equal(back[segment.count], guard);
        packed.items[i] ^= flip;
    }
    free(back);
    free(packed.items);
    free(segment.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounded_times_cost_no_low_bits),
        cmocka_unit_test(samples_are_modelled),
        cmocka_unit_test(any_records_come_back_byte_for_byte),
        cmocka_unit_test(a_torn_segment_is_not_split),
        cmocka_unit_test(damaged_columns_stay_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
