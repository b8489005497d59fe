#include "analysis/summaries/devices.h"

#include <stdlib.h>
#include <string.h>

/* One operation that never ends must not make the rest pile up. */
#define MAX_WAITING_RUNS 262144

static const char *uuid_text(struct sb_input *input, const uint8_t *bytes)
{
    static const uint8_t none[16];
    if (memcmp(bytes, none, sizeof none) == 0)
        return NULL;
    char text[48] = "GPU";
    char *at = text + strlen(text);
    for (size_t i = 0; i < sizeof none; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return sb_intern(&input->result->strings, text);
}

static struct sb_device_state *device_of(struct sb_devices *devices, struct sb_input *input,
                                         uint32_t context)
{
    const struct sb_context_record *record = &input->definitions->contexts.items[context];
    SB_EACH (device, devices->all)
        if (device->totals.ordinal == record->device)
            return device;
    struct sb_device_state *device = SB_APPEND(devices->all);
    device->totals = (struct sb_device){
        .ordinal = record->device,
        .name = sb_name_string(input, record->device_name_string),
        .uuid = uuid_text(input, record->device_uuid),
        .multiprocessors = record->multiprocessors,
    };
    return device;
}

void sb_devices_add(struct sb_devices *devices, struct sb_input *input, uint32_t context,
                    const struct sb_op *op)
{
    struct sb_device_state *device = device_of(devices, input, context);
    enum sb_cause_kind kind = op->descriptor->key.kind;
    if (kind == SB_CAUSE_CALLBACK || kind == SB_CAUSE_EXTERNAL)
        return;
    device->totals.operations += op->selected;
    struct sb_run run = {
        .start_ns = op->own.start_ns,
        .end_ns = op->worked_until_ns,
        .enqueued_ns = op->returned_ns,
        .startup_before_ns = op->startup_before_ns,
        .host_before = op->host_before,
        .stack = op->place.stack,
        .selected = op->selected,
        .exact = op->activities.count,
    };
    if (!run.exact && op->own.has_begun)
        *SB_APPEND(device->runs) = run;
    SB_EACH (activity, op->activities) {
        run.start_ns = activity->start_ns;
        run.end_ns = activity->end_ns;
        *SB_APPEND(device->runs) = run;
    }
}

static void add_idle(struct sb_input *input, struct sb_index *index, const struct sb_run *run,
                     uint64_t ns)
{
    struct sb_host_place before = run->host_before;
    struct sb_idle key = {
        .after_call = before.api ? sb_name_call(input, before.api, before.stack) : NULL,
        .after = sb_name_origin(input, before.stack).site,
        .until = sb_name_origin(input, run->stack).site,
    };
    struct sb_idle *idle =
        SB_ITEM_FOR(index, SB_KEY(SB_WORD(key.after_call), SB_WORD(key.after), SB_WORD(key.until)),
                    input->result->idle);
    key.count = idle->count + 1;
    key.ns = idle->ns + ns;
    *idle = key;
}

static void count_run(struct sb_device_state *device, struct sb_input *input,
                      struct sb_index *idle_index, const struct sb_run *run)
{
    struct sb_device *totals = &device->totals;
    const struct sb_run *last = &device->last;
    if (run->selected) {
        uint64_t busy_ns = sb_minus_or_zero(run->end_ns, sb_max(run->start_ns, last->end_ns));
        uint64_t idle_ns =
            sb_minus_or_zero(sb_minus_or_zero(run->start_ns, last->end_ns),
                             sb_minus_or_zero(run->startup_before_ns, last->startup_before_ns));
        idle_ns = last->selected ? idle_ns : 0;
        totals->busy_ns += busy_ns;
        totals->span_ns += busy_ns + idle_ns;
        /* If the work was there already, the gap was the GPU's own and no host line's. */
        if (idle_ns && run->exact && run->enqueued_ns > last->end_ns)
            add_idle(input, idle_index, run, idle_ns);
        totals->first_ns = totals->first_ns ? totals->first_ns : run->start_ns;
        totals->last_ns = sb_max(totals->last_ns, run->end_ns);
    }
    if (run->end_ns >= last->end_ns)
        device->last = *run;
}

static int by_start(const void *left, const void *right)
{
    return sb_order(((const struct sb_run *)left)->start_ns,
                    ((const struct sb_run *)right)->start_ns);
}

void sb_devices_count(struct sb_devices *devices, struct sb_input *input,
                      struct sb_index *idle_index, uint64_t before_ns)
{
    SB_EACH (device, devices->all) {
        SB_SORT(device->runs, by_start);
        size_t kept = 0;
        bool is_overfull = device->runs.count > MAX_WAITING_RUNS;
        SB_EACH (run, device->runs) {
            if (run->start_ns < before_ns || is_overfull)
                count_run(device, input, idle_index, run);
            else
                device->runs.items[kept++] = *run;
        }
        device->runs.count = kept;
    }
}

static int by_ordinal(const void *left, const void *right)
{
    return sb_order(((const struct sb_device *)left)->ordinal,
                    ((const struct sb_device *)right)->ordinal);
}

void sb_devices_finish(struct sb_devices *devices, struct sb_process *process)
{
    SB_EACH (device, devices->all) {
        *SB_APPEND(process->devices) = device->totals;
        free(device->runs.items);
    }
    free(devices->all.items);
    SB_SORT(process->devices, by_ordinal);
}
