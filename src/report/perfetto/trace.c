#include "report/perfetto/trace.h"

#include "support/times.h"

#include <inttypes.h>

/* The format counts in microseconds. */
#define TIME "%" PRIu64 ".%03" PRIu64
#define TIME_OF(ns) (ns) / 1000, (ns) % 1000

static void open_event(struct sb_trace *trace, char phase, struct sb_track track)
{
    fputs(trace->event_count++ ? ",\n" : "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n",
          trace->out);
    fprintf(trace->out, "{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, phase, track.pid,
            track.tid);
}

static void cover(struct sb_trace *trace, uint64_t at_ns)
{
    trace->first_ns = trace->last_ns ? sb_min(trace->first_ns, at_ns) : at_ns;
    trace->last_ns = sb_max(trace->last_ns, sb_max(at_ns, 1));
}

static void open_timed_event(struct sb_trace *trace, char phase, struct sb_track track,
                             uint64_t at_ns)
{
    open_event(trace, phase, track);
    fprintf(trace->out, ",\"ts\":" TIME, TIME_OF(at_ns));
    cover(trace, at_ns);
}

static uint32_t take_id(struct sb_trace *trace, uint32_t id)
{
    size_t unused = 0;
    while (!id || id > INT32_MAX || sb_index_find(&trace->taken_ids, SB_KEY(id), &unused))
        id = ++trace->next_spare_id;
    sb_index_of(&trace->taken_ids, SB_KEY(id), 0);
    return id;
}

static void describe(struct sb_trace *trace, struct sb_track track, const char *sort,
                     const char *name, uint64_t order)
{
    open_event(trace, 'M', track);
    fprintf(trace->out, ",\"name\":\"%s_name\",\"args\":{\"name\":%s}}", sort, name);
    open_event(trace, 'M', track);
    fprintf(trace->out, ",\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%" PRIu64 "}}", sort,
            order);
}

uint32_t sb_trace_add_process(struct sb_trace *trace, uint32_t wanted_id, const char *name,
                              uint64_t order)
{
    uint32_t pid = take_id(trace, wanted_id);
    describe(trace, (struct sb_track){pid, pid}, "process", name, order);
    return pid;
}

struct sb_track sb_trace_add_track(struct sb_trace *trace, uint32_t pid, uint32_t wanted_id,
                                   const char *name, uint64_t order)
{
    struct sb_track track = {pid, wanted_id == pid ? pid : take_id(trace, wanted_id)};
    describe(trace, track, "thread", name, order);
    return track;
}

void sb_trace_open_slice(struct sb_trace *trace, struct sb_track track, const char *category,
                         const char *name, uint64_t start_ns, uint64_t end_ns)
{
    open_timed_event(trace, 'X', track, start_ns);
    fprintf(trace->out, ",\"dur\":" TIME ",\"cat\":\"%s\",\"name\":%s,\"args\":{",
            TIME_OF(sb_minus_or_zero(end_ns, start_ns)), category, name);
    cover(trace, end_ns);
}

void sb_trace_close_slice(struct sb_trace *trace)
{
    fputs("}}", trace->out);
}

void sb_trace_push(struct sb_trace *trace, struct sb_track track, const char *category,
                   const char *name, uint64_t at_ns)
{
    open_timed_event(trace, 'B', track, at_ns);
    fprintf(trace->out, ",\"cat\":\"%s\",\"name\":%s}", category, name);
}

void sb_trace_pop(struct sb_trace *trace, struct sb_track track, uint64_t at_ns)
{
    open_timed_event(trace, 'E', track, at_ns);
    fputc('}', trace->out);
}

void sb_trace_arrow(struct sb_trace *trace, const char *name, struct sb_track from,
                    uint64_t from_ns, struct sb_track to, uint64_t to_ns)
{
    uint64_t id = ++trace->arrow_count;
    open_timed_event(trace, 's', from, from_ns);
    fprintf(trace->out, ",\"cat\":\"flow\",\"name\":\"%s\",\"id\":%" PRIu64 "}", name, id);
    open_timed_event(trace, 'f', to, to_ns);
    fprintf(trace->out, ",\"cat\":\"flow\",\"name\":\"%s\",\"id\":%" PRIu64 ",\"bp\":\"e\"}", name,
            id);
}

void sb_trace_end(struct sb_trace *trace)
{
    fputs("\n]}\n", trace->out);
}

void sb_trace_free(struct sb_trace *trace)
{
    sb_index_clear(&trace->taken_ids);
}
