#include "support/utf8.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static void assert_copy(char *copy, const char *expected)
{
    assert_string_equal(copy, expected);
    free(copy);
}

static void each_invalid_byte_is_replaced(void **state)
{
    (void)state;
    const char *overlong_surrogate_and_cut = "\xc0\xaf \xed\xa0\x80 \u00e9\xe6\x97";
    assert_copy(sb_printable(overlong_surrogate_and_cut), "?? ??? \u00e9??");
    assert_copy(sb_valid_utf8("\x1b\xff\u00e9"), "\x1b\ufffd\u00e9");
}

static void characters_take_the_columns_that_a_terminal_gives_them(void **state)
{
    (void)state;
    assert_int_equal(sb_character_columns("a"), 1);
    assert_int_equal(sb_character_columns("\u2500"), 1); /* a line of a box */
    assert_int_equal(sb_character_columns("\u65e5"), 2);
    assert_int_equal(sb_character_columns("\u0301"), 0); /* a combining accent */
}

static void a_cut_splits_no_character(void **state)
{
    (void)state;
    assert_int_equal(sb_utf8_prefix_bytes("a\u65e5b", 3), 1);
    assert_int_equal(sb_utf8_prefix_bytes("a\u65e5b", 4), 4);
    assert_int_equal(sb_utf8_prefix_bytes("a\u65e5b", 9), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_invalid_byte_is_replaced),
        cmocka_unit_test(characters_take_the_columns_that_a_terminal_gives_them),
        cmocka_unit_test(a_cut_splits_no_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
