#include "analysis/waiting.h"

#include "analysis/blame.h"

void sb_watch_for_ending(struct sb_pass *pass, const union sb_record *record)
{
    if (record->header.type == SB_RECORD_END)
        pass->ending.exited = !record->end.error;
}

static void list_waiting(struct sb_pass *pass, const struct sb_call *call)
{
    const struct sb_call_record *entry = &call->entry;
    struct sb_origin origin = sb_name_origin(&pass->names, entry->stack);
    const struct sb_op *running = sb_running_for(pass, call);
    *SB_APPEND(pass->totals->result->waiting) = (struct sb_waiting){
        .call = sb_name_call(&pass->names, entry->api, entry->stack),
        .site = origin.site,
        .via = origin.via,
        .process = pass->totals->process,
        .tid = pass->definitions->threads.items[entry->thread].tid,
        .for_ns = sb_less(pass->now_ns, entry->entry_ns),
        .has_on = running,
        .on = running ? running->source->key : (struct sb_cause_key){0},
    };
}

void sb_list_unfinished(struct sb_pass *pass)
{
    for (uint32_t id = 1; id < pass->threads.count; id++)
        if (pass->threads.items[id].is_open && !sb_totals_thread(pass->totals, id)->background)
            list_waiting(pass, &pass->threads.items[id].open);
}
