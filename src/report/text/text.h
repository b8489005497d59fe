/* What the sections of the text report share, and the sections themselves. */
#pragma once

#include "report/idle_phrases.h"
#include "report/report.h"
#include "report/source_lines.h"
#include "report/text/page.h"
#include "result/cause_rows.h"
#include "result/phrases.h"

/* A stall's time ends before the first column, and a cause's before the second. */
#define SB_STALL_COLUMN 10
#define SB_CAUSE_COLUMN 20

/* How many of each thing to show. */
struct sb_layout {
    size_t full_stalls; /* these two count entries of idle time too */
    size_t brief_stalls;
    size_t causes;          /* awaited ones, in each full stall */
    size_t detailed_causes; /* of those, with their source line and remarks */
    size_t notes;
    size_t waiting;
    size_t table_rows;
    size_t findings;
};

struct sb_left_out {
    size_t stalls;
    uint64_t stall_ns;
    size_t idle_lines;
    uint64_t idle_ns;
    size_t causes;
    size_t notes;
    size_t table_rows;
    size_t findings;
};

struct sb_text {
    const struct sb_result *result;
    struct sb_report_options options;
    struct sb_entries entries;
    struct sb_idle_entries idle;
    struct sb_layout layout;
    struct sb_left_out left_out;
    struct sb_page page;
    struct sb_source_cache sources;
    struct sb_string_pool phrases;
};

void sb_text_free(struct sb_text *text);

/* The phrase lives as long as the report. */
#define SB_PHRASE(text, ...) sb_intern_format(&(text)->phrases, __VA_ARGS__)

/* Of a list inside a sentence. Even with --all, a sentence cannot hold thousands. */
size_t sb_how_many_to_name(const struct sb_text *text, size_t count, size_t default_limit);

/* In the order in which they appear. */
void sb_write_shared_gpus(struct sb_text *text);
void sb_write_unfinished(struct sb_text *text);
void sb_write_missing(struct sb_text *text); /* a part of that */
void sb_write_verdict(struct sb_text *text);
void sb_write_stragglers(struct sb_text *text);
void sb_write_steps(struct sb_text *text);
void sb_write_totals(struct sb_text *text);
void sb_write_stalls(struct sb_text *text);
void sb_write_help(struct sb_text *text);
void sb_write_ranges(struct sb_text *text);
void sb_write_threads(struct sb_text *text);
void sb_write_idle(struct sb_text *text);
void sb_write_collectives(struct sb_text *text);
void sb_write_startup(struct sb_text *text);
void sb_write_notes(struct sb_text *text);
void sb_write_left_out(struct sb_text *text);

/* All of the report that --kernels asks for. */
void sb_write_kernels(struct sb_text *text);

/* The parts of one stall, below its heading. */
void sb_write_causes(struct sb_text *text, const struct sb_entry *entry);
void sb_write_remarks(struct sb_text *text, const struct sb_entry *entry);

/* One row of causes, and all its details but the stack. */
void sb_write_cause_row(struct sb_text *text, const struct sb_entry *entry,
                        const struct sb_cause_row *row, enum sb_grouping grouping);

/* An entry of idle time: whole, or as one paragraph that the caller ends. */
void sb_write_full_idle(struct sb_text *text, const struct sb_idle_entry *entry);
void sb_add_brief_idle(struct sb_text *text, const struct sb_idle_entry *entry,
                       enum sb_style style);

/* Its parts. */
void sb_write_idle_sources(struct sb_text *text, const struct sb_idle_entry *entry);
void sb_write_idle_rows(struct sb_text *text, const struct sb_idle_entry *entry);
void sb_add_idle_row(struct sb_text *text, const struct sb_idle_row *row);

/* The lines inside a library that an entry's time went to: in whole lines, or as a clause for the
 * first. Both take ranked lines, and free them. */
void sb_write_inner_lines(struct sb_text *text, size_t column, sb_inner_lines lines,
                          uint64_t whole_ns);
void sb_add_main_inner_line(struct sb_text *text, sb_inner_lines lines, uint64_t whole_ns);

/* Starts a row with its time, so that what follows begins at the column. */
void sb_start_row(struct sb_text *text, size_t column, enum sb_style style, uint64_t ns);

/* Adds "cudaMemcpy at nbody.cu:58". */
void sb_add_call(struct sb_text *text, enum sb_style style, const struct sb_stall *stall);

/* Each writes whole lines, if there is anything to show. */
void sb_write_source(struct sb_text *text, size_t column, const struct sb_site *site);
void sb_write_stack(struct sb_text *text, size_t column, const struct sb_frame *frames,
                    size_t depth);
void sb_write_remark(struct sb_text *text, size_t column, const char *remark);

/* The one that stalled most, of those that gave the GPU work; or NULL. */
const struct sb_thread_totals *sb_busiest_thread(const struct sb_process *process);

/* The thread that stands for the run. It is NULL if there is none. */
struct sb_typical {
    size_t process;
    const struct sb_thread_totals *thread;
    size_t candidates;
    bool job;
};

struct sb_typical sb_typical_thread(const struct sb_text *text);
