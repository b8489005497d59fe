#include "report/idle_phrases.h"

#include "result/phrases.h"

#include <string.h>

#define TINY_PART_ONE_IN 200
#define NEGLIGIBLE_ONE_IN 10

void sb_split_account(const struct sb_account *account,
                      struct sb_account_part parts[SB_ACCOUNT_PARTS])
{
    const struct sb_account_part all[SB_ACCOUNT_PARTS] = {
        {"before", "before CUDA", account->before_ns},
        {"startup", "start-up", account->startup_ns},
        {"gpu_busy", "GPU at work", account->gpu_busy_ns},
        {"gpu_idle", "GPU idle", account->gpu_idle_ns},
        {"after", "after its last work", account->after_ns},
    };
    memcpy(parts, all, sizeof all);
}

const char *sb_account_phrase(struct sb_string_pool *pool, const struct sb_account *account,
                              bool with_tiny_parts)
{
    struct sb_account_part parts[SB_ACCOUNT_PARTS];
    sb_split_account(account, parts);
    uint64_t whole_ns = 0;
    for (size_t i = 0; i < SB_ACCOUNT_PARTS; i++)
        whole_ns += parts[i].ns;
    const char *phrase = "";
    for (size_t i = 0; i < SB_ACCOUNT_PARTS; i++)
        if (parts[i].ns > (with_tiny_parts ? 0 : whole_ns / TINY_PART_ONE_IN))
            phrase = sb_intern_format(pool, "%s%s%s %s", phrase, *phrase ? ", " : "",
                                      sb_duration(parts[i].ns).text, parts[i].words);
    return phrase;
}

const char *sb_idle_subject(const struct sb_idle_entry *entry)
{
    if (entry->largest->activity)
        return sb_host_activity_name(entry->largest->activity);
    enum sb_host_kind kind = sb_main_host_kind(entry);
    bool is_nearly_all = entry->by_kind_ns[kind] >= entry->ns - entry->ns / NEGLIGIBLE_ONE_IN;
    return is_nearly_all && kind != SB_HOST_UNKNOWN ? sb_host_kind_words(kind) : NULL;
}

const char *sb_idle_entry_phrase(struct sb_string_pool *pool, const struct sb_idle_entry *entry)
{
    const char *subject = sb_idle_subject(entry);
    const char *place = sb_idle_place(pool, entry->site, entry->largest->after);
    return subject ? sb_intern_format(pool, "%s %s", subject, place) : place;
}

/* Without lines, sb_at names the function itself. */
static const char *function_at(struct sb_string_pool *pool, const struct sb_site *site)
{
    if (!site || !site->function || !site->file || !site->line)
        return sb_at(pool, site);
    const char *function = sb_function_phrase(pool, site->function);
    size_t bytes = strlen(function);
    if (bytes > strlen("()") && strcmp(function + bytes - strlen("()"), "()") == 0)
        bytes -= strlen("()");
    return sb_intern_format(pool, "in %.*s %s", (int)bytes, function, sb_at(pool, site));
}

const char *sb_idle_row_detail(struct sb_string_pool *pool, const struct sb_idle_row *row)
{
    const struct sb_idle_line *line = row->line;
    if (row->cause->site)
        return sb_intern_format(pool, ", held %s", function_at(pool, row->cause->site));
    if (line->outer)
        return sb_intern_format(pool, " %s", function_at(pool, line->site));
    return line->via && !line->after ? sb_intern_format(pool, " in %s", line->via) : "";
}
