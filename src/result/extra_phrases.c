#include "result/extra_phrases.h"

#include "result/phrases.h"
#include "support/text.h"

const char *sb_host_kind_words(enum sb_host_kind kind)
{
    static const char *const words[SB_HOST_KIND_COUNT] = {
        [SB_HOST_COMPUTE] = "computing",
        [SB_HOST_SLEEP] = "sleeping",
        [SB_HOST_IO] = "waiting for I/O",
        [SB_HOST_LOCK] = "waiting for another thread or process",
        [SB_HOST_GIL] = "waiting for the GIL",
        [SB_HOST_GC] = "garbage collection",
        [SB_HOST_DRIVER] = "making CUDA calls",
        [SB_HOST_DESCHEDULED] = "waiting for a free core",
        [SB_HOST_UNKNOWN] = "cause unknown",
    };
    return words[kind];
}

const char *sb_host_doing_phrase(struct sb_string_pool *pool, enum sb_host_activity activity,
                                 enum sb_host_kind kind, const char *via)
{
    const char *phrase = sb_host_kind_words(kind);
    if (activity && kind == SB_HOST_UNKNOWN)
        phrase = sb_host_activity_name(activity);
    else if (activity)
        phrase = sb_intern_format(pool, "%s, %s", sb_host_activity_name(activity), phrase);
    return via ? sb_intern_format(pool, "%s in %s", phrase, via) : phrase;
}

const char *sb_idle_place(struct sb_string_pool *pool, const struct sb_site *site,
                          const struct sb_site *after)
{
    if (!after)
        return sb_at(pool, site);
    if (after == site)
        return sb_intern_format(pool, "between the calls %s", sb_at(pool, site));
    return sb_intern_format(pool, "between the call %s and the call %s", sb_at(pool, after),
                            sb_at(pool, site));
}

const char *sb_extra_cause_subject(struct sb_string_pool *pool, const struct sb_extra_cause *cause)
{
    bool is_unknown = cause->on_host ? cause->host_kind == SB_HOST_UNKNOWN && !cause->activity
                                     : cause->kind == SB_CAUSE_UNEXPLAINED;
    if (is_unknown && !cause->site && !cause->name)
        return "other, smaller parts";
    if (cause->on_host)
        return is_unknown
                   ? "the host's own time"
                   : sb_host_doing_phrase(pool, cause->activity, cause->host_kind, cause->name);
    const char *call = cause->name ? cause->name : "a call";
    switch (cause->kind) {
    case SB_CAUSE_KERNEL:
    case SB_CAUSE_GRAPH:
        if (!cause->name)
            return sb_kind_plural(cause->kind);
        break;
    case SB_CAUSE_COPY:
        return cause->name ? cause->name : sb_kind_plural(cause->kind);
    case SB_CAUSE_TRANSFER:
        return sb_intern_format(pool, "the transfer of %s", call);
    case SB_CAUSE_DRIVER:
        return sb_intern_format(pool, "the driver's work in %s", call);
    case SB_CAUSE_THREAD:
        return sb_intern_format(pool, "waiting for another thread's %s",
                                cause->name ? cause->name : "call");
    default:
        break;
    }
    return sb_cause_phrase(pool, &(struct sb_cause_key){.kind = cause->kind, .name = cause->name});
}

const char *sb_extra_cause_place(struct sb_string_pool *pool, const struct sb_extra_cause *cause)
{
    if (!cause->site)
        return sb_group_kernels(cause->name) ? "launched at several lines" : NULL;
    if (cause->after)
        return sb_idle_place(pool, cause->site, cause->after);
    const char *at = sb_at(pool, cause->origin ? cause->origin : cause->site);
    if (cause->inner && sb_starts_with(at, "at "))
        at = sb_intern_format(pool, "at %s under %s", sb_inner_place(pool, cause->inner),
                              at + strlen("at "));
    if (cause->on_host || !sb_cause_is_awaited(cause->kind))
        return at;
    return sb_intern_format(pool, "%s %s", cause->origin ? "made" : sb_launch_verb(cause->kind),
                            at);
}

const char *sb_extra_cause_phrase(struct sb_string_pool *pool, const struct sb_extra_cause *cause)
{
    const char *subject = sb_extra_cause_subject(pool, cause);
    const char *place = sb_extra_cause_place(pool, cause);
    return place ? sb_intern_format(pool, "%s %s", subject, place) : subject;
}
