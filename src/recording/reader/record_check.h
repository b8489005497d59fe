/* Holds each record that is not a definition to what sb_reader_next promises of it. */
#pragma once

#include "recording/reader/definitions.h"
#include "recording/reader/record.h"

#define SB_BAD_TIME "a time is out of range"

struct sb_checked_thread {
    bool is_open; /* it is in a call */
    uint64_t entry_ns;
};

struct sb_record_checker {
    const struct sb_definitions *definitions;
    SB_LIST(struct sb_checked_thread) threads; /* the owner frees the items */
};

extern const char sb_unknown_type[];

/* Returns NULL, or what is wrong with the record, which is sb_unknown_type for a note of
 * an unknown kind too. */
const char *sb_check_record(struct sb_record_checker *checker, const union sb_record *record);
