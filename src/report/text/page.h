/* Lays styled text out in lines. All text reaches the terminal through here, made printable. */
#pragma once

#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SB_PAGE_COLUMNS 100

enum sb_style {
    SB_PLAIN,
    SB_STRONG,
    SB_FAINT,
    SB_CULPRIT,
    SB_PLACE,
    SB_WARNING,
};

struct sb_cell {
    char bytes[4];
    uint8_t length;
    uint8_t columns;
    uint8_t style;
};

struct sb_page;

/* Takes the page's paragraph whole, for a format that breaks its own lines. */
typedef void sb_paragraph_taker(const struct sb_page *page, void *data);

struct sb_page {
    FILE *out; /* NULL only counts lines */
    bool colour;
    size_t columns;         /* where lines break; 0 for SB_PAGE_COLUMNS */
    size_t line_limit;      /* later lines are dropped */
    size_t paragraph_limit; /* lines that one paragraph may take */
    size_t line_count;
    bool gap_is_due;
    SB_LIST(struct sb_cell) cells; /* the paragraph being written */
    size_t label_cells;            /* how many of those are a row's time, or a line's number */
    bool is_source;
    bool is_command;
    sb_paragraph_taker *taker; /* if set, nothing is printed */
    void *taker_data;
};

void sb_page_add(struct sb_page *page, enum sb_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The columns that the paragraph has so far. */
size_t sb_page_column(const struct sb_page *page);
void sb_page_pad(struct sb_page *page, size_t column);

/* Adds ASCII text at the right margin, or after a gap if the line is too full for that. */
void sb_page_add_right(struct sb_page *page, enum sb_style style, const char *text);

/* Each ends the paragraph: broken at spaces with later lines indented, or cut at the margin. */
void sb_page_wrap(struct sb_page *page, size_t indent);
void sb_page_clip(struct sb_page *page);

/* Ends the paragraph with a command, which stays whole on one line so that it can be pasted. */
void sb_page_end_command(struct sb_page *page, enum sb_style style, const char *command);

/* Wraps too, but not the page's first line, so that `head -1` gets a whole sentence. */
void sb_page_end_headline(struct sb_page *page);

/* Leaves a blank line, if anything follows. */
void sb_page_gap(struct sb_page *page);
