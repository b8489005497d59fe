/* What a job's ranks waited for: missing collectives, stragglers, and the collectives' times. */
#include "analysis/verdict/rank_sentences.h"
#include "report/text/opening.h"
#include "report/text/text.h"
#include "result/extra_phrases.h"
#include "support/times.h"

#define CAUSE_WORTH_A_ROW 10 /* one part in this many */

/* Communication that holds the GPU for this part of its working time is worth a line. */
#define EXPOSED_ONE_IN 10

static void write_places(struct sb_text *text, const struct sb_missing *missing, bool has_sources)
{
    bool is_mismatch = missing->mismatch.count > 1;
    if (has_sources)
        sb_write_source(text, SB_STALL_COLUMN,
                        is_mismatch ? missing->mismatch.items->site : missing->site);
    for (size_t i = 1; i < missing->mismatch.count && i <= text->layout.waiting; i++) {
        const struct sb_call_variant *variant = &missing->mismatch.items[i];
        if (i > 1)
            sb_write_remark(text, SB_STALL_COLUMN, sb_variant_phrase(&text->phrases, variant));
        if (has_sources && variant->site != missing->mismatch.items->site)
            sb_write_source(text, SB_STALL_COLUMN, variant->site);
    }
    size_t told = 0;
    for (size_t rows = 0; told < missing->absent.count && rows < text->layout.waiting; rows++) {
        const struct sb_absent_rank *absent = &missing->absent.items[told];
        if (told || is_mismatch)
            sb_write_remark(text, SB_STALL_COLUMN,
                            sb_absent_phrase(&text->phrases, missing, absent));
        if (has_sources && rows < text->layout.detailed_causes &&
            absent->where.site != missing->site)
            sb_write_source(text, SB_STALL_COLUMN, absent->where.site);
        told += sb_absent_alike(missing, absent);
    }
    if (told < missing->absent.count)
        sb_write_remark(
            text, SB_STALL_COLUMN,
            SB_PHRASE(text, "and %s more", sb_number(missing->absent.count - told).text));
}

void sb_write_missing(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    size_t named = sb_min(result->missing.count, sb_max(text->layout.waiting / 2, 1));
    for (size_t i = 0; i < named; i++) {
        const struct sb_missing *missing = &result->missing.items[i];
        struct sb_sentence sentence = sb_missing_sentence(&text->phrases, result, missing);
        if (!i && sb_missing_is_telling(missing)) {
            sb_write_sentence(text, sentence);
        } else {
            sb_page_add(&text->page, SB_PLAIN, "%s", sentence.text);
            sb_page_wrap(&text->page, 2);
        }
        write_places(text, missing, !i);
    }
    size_t others = result->missing.count - named;
    if (others)
        sb_write_remark(text, 0,
                        SB_PHRASE(text, "%s more collective%s stuck.", sb_number(others).text,
                                  others == 1 ? " was" : "s were"));
}

static const char *lateness_phrase(struct sb_text *text, const struct sb_straggler *straggler)
{
    if (straggler->lateness == SB_LATE_ALWAYS)
        return "was always late";
    if (straggler->late_count == 1)
        return "was late once";
    return SB_PHRASE(text, "was late for %s of %s operations",
                     sb_number(straggler->late_count).text, sb_number(straggler->count).text);
}

static bool has_several_hosts(const struct sb_result *result)
{
    SB_EACH (process, result->processes)
        if (process->host != result->processes.items->host)
            return true;
    return false;
}

static void write_heading(struct sb_text *text, const struct sb_straggler *straggler)
{
    struct sb_page *page = &text->page;
    const struct sb_process *process = &text->result->processes.items[straggler->process];
    sb_start_row(text, SB_STALL_COLUMN, SB_STRONG, straggler->cost_ns);
    sb_page_add(page, SB_CULPRIT, "%s", sb_ranks_phrase(&text->phrases, &straggler->rank, 1));
    if (process->host && has_several_hosts(text->result))
        sb_page_add(page, SB_PLAIN, " on %s", process->host);
    sb_page_add(page, SB_PLAIN, " %s; ", lateness_phrase(text, straggler));
    if (straggler->held_up_count)
        sb_page_add(page, SB_PLAIN, "%s rank%s waited", sb_number(straggler->held_up_count).text,
                    sb_plural(straggler->held_up_count));
    else
        sb_page_add(page, SB_PLAIN, "others waited");
    if (straggler->indirect_count)
        sb_page_add(page, SB_PLAIN, " (%s through others)",
                    sb_number(straggler->indirect_count).text);
    if (straggler->operation)
        sb_page_add(page, SB_PLAIN, " in %s", straggler->operation);
    else
        sb_page_add(page, SB_PLAIN, " on their hosts");
    if (straggler->site)
        sb_page_add(page, SB_PLACE, " %s", sb_at(&text->phrases, straggler->site));
    sb_page_wrap(page, SB_STALL_COLUMN + 2);
}

static void write_causes(struct sb_text *text, const struct sb_straggler *straggler,
                         const struct sb_site *shown)
{
    for (size_t i = 0; i < straggler->causes.count && i < text->layout.causes; i++) {
        const struct sb_extra_cause *cause = &straggler->causes.items[i];
        if (!text->options.all && cause->ns < straggler->cost_ns / CAUSE_WORTH_A_ROW)
            break;
        sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, cause->ns);
        sb_page_add(&text->page, SB_PLAIN, "%s", sb_extra_cause_phrase(&text->phrases, cause));
        sb_page_wrap(&text->page, SB_CAUSE_COLUMN + 2);
        if ((!i || text->options.all) && cause->site != shown)
            sb_write_source(text, SB_CAUSE_COLUMN, cause->site);
    }
}

static const char *advice(const struct sb_straggler *straggler)
{
    bool is_collection = straggler->causes.count && straggler->causes.items->on_host &&
                         straggler->causes.items->host_kind == SB_HOST_GC;
    if (straggler->lateness == SB_LATE_IN_TURN && is_collection)
        return "Every rank's collection stops them all. Call gc.disable(), and gc.collect() in the "
               "same step on each.";
    if (straggler->lateness == SB_LATE_IN_TURN)
        return "Every rank's delay stops them all. Have them do this in the same step, or even it "
               "out.";
    if (straggler->reason == SB_REASON_SLOW_GPU)
        return "See whether its GPU is throttled or has another user: nvidia-smi -q -d "
               "PERFORMANCE,PIDS.";
    if (straggler->reason == SB_REASON_SLOW_KERNEL)
        return "Either its data makes that work longer, or its GPU is slower: swap two ranks' GPUs "
               "to tell.";
    return NULL;
}

static bool are_all_at(const struct sb_result *result, const struct sb_site *site)
{
    SB_EACH (straggler, result->stragglers)
        if (!straggler->causes.count || straggler->causes.items->site != site ||
            straggler->lateness != result->stragglers.items->lateness)
            return false;
    return true;
}

void sb_write_stragglers(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    if (!result->stragglers.count)
        return;
    size_t named = sb_min(result->stragglers.count, sb_max(text->layout.waiting / 2, 2));
    named = sb_how_many_to_name(text, named, named);
    const struct sb_site *shown = NULL;
    for (size_t i = 0; i < named; i++) {
        const struct sb_straggler *straggler = &result->stragglers.items[i];
        /* The verdict has named those that are late at the first one's line. */
        if (i && !text->options.all && result->verdict.kind == SB_VERDICT_RANK &&
            are_all_at(result, shown)) {
            named = i;
            break;
        }
        write_heading(text, straggler);
        write_causes(text, straggler, shown);
        shown = straggler->causes.count ? straggler->causes.items->site : NULL;
    }
    size_t others = result->stragglers.count - named;
    if (others)
        sb_write_remark(text, SB_STALL_COLUMN,
                        SB_PHRASE(text, "%s more rank%s late.", sb_number(others).text,
                                  others == 1 ? " was" : "s were"));
    sb_write_remark(text, SB_STALL_COLUMN, advice(result->stragglers.items));
    sb_page_gap(&text->page);
}

static bool is_worth_a_line(const struct sb_result *result, const struct sb_collective *collective)
{
    uint64_t span_ns = 0;
    SB_EACH (process, result->processes)
        SB_EACH (device, process->devices)
            span_ns = sb_max(span_ns, device->span_ns);
    return collective->has_bandwidth && !result->stragglers.count && !result->missing.count &&
           collective->exposed_ns > span_ns / EXPOSED_ONE_IN;
}

static void write_collective(struct sb_text *text, const struct sb_collective *collective)
{
    struct sb_page *page = &text->page;
    sb_page_add(page, SB_PLAIN, "Communication: %s %s",
                collective->operation ? collective->operation
                                      : sb_kernel_phrase(&text->phrases, collective->name),
                sb_at(&text->phrases, collective->site));
    if (collective->is_matched && collective->ranks.count < text->result->processes.count)
        sb_page_add(
            page, SB_PLAIN, " among %s",
            sb_ranks_phrase(&text->phrases, collective->ranks.items, collective->ranks.count));
    sb_page_add(page, SB_PLAIN, " took %s a rank", sb_duration(collective->mean_ns).text);
    if (collective->is_matched) {
        sb_page_add(page, SB_PLAIN, ": %s waiting, and %s %s",
                    sb_duration(collective->wait_ns).text,
                    sb_duration(collective->transfer_ns).text,
                    collective->has_bandwidth ? "of transfer" : "once all had joined");
        if (collective->has_bandwidth)
            sb_page_add(page, SB_PLAIN, " at %s/s",
                        sb_size((double)collective->bus_bytes_per_second).text);
        uint64_t hidden_ns = sb_minus_or_zero(collective->mean_ns, collective->exposed_ns);
        if (hidden_ns > collective->mean_ns / CAUSE_WORTH_A_ROW)
            sb_page_add(page, SB_PLAIN, "; other work hid %s",
                        sb_percent(hidden_ns, collective->mean_ns).text);
    }
    if (collective->has_last_process) {
        sb_page_add(page, SB_PLAIN, "; ");
        sb_page_add(page, SB_CULPRIT, "%s came last",
                    sb_process_phrase(&text->phrases, text->result, collective->last_process));
        sb_page_add(page, SB_PLAIN, ", by %s in all", sb_duration(collective->late_ns).text);
    }
    sb_page_add(page, SB_PLAIN, ".");
    sb_page_wrap(page, 2);
}

void sb_write_collectives(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    const struct sb_collective *costliest = result->collectives.items;
    SB_EACH (collective, result->collectives) {
        if (text->options.all)
            write_collective(text, collective);
        costliest = collective->exposed_ns > costliest->exposed_ns ? collective : costliest;
    }
    if (!text->options.all && result->collectives.count && is_worth_a_line(result, costliest))
        write_collective(text, costliest);
}
