#include "report/perfetto/labels.h"

#include "report/idle_phrases.h"
#include "report/json/shape.h"
#include "symbols/names/short_name.h"

#include <inttypes.h>
#include <stdlib.h>

enum label_kind {
    LABEL_TEXT,
    LABEL_SITE,
    LABEL_OPERATION,
    LABEL_STRETCH,
};

char *sb_quote(char *text)
{
    json_t *value = sb_json_text(text);
    char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    if (!quoted)
        sb_out_of_memory();
    json_decref(value);
    free(text);
    return quoted;
}

const char *sb_label_text(struct sb_labels *labels, const char *text)
{
    char **label = SB_ITEM_FOR(&labels->index, SB_KEY(LABEL_TEXT, SB_WORD(text)), labels->all);
    if (!*label)
        *label = sb_quote(text ? sb_duplicate(text) : NULL);
    return *label;
}

static char *site_text(const struct sb_site *site)
{
    if (site && site->file)
        return sb_format("%s:%" PRIu32, site->file, site->line);
    if (site && site->function)
        return sb_duplicate(site->function);
    return site && site->module ? sb_format("%s+0x%" PRIx64, site->module, site->offset) : NULL;
}

const char *sb_label_site(struct sb_labels *labels, const struct sb_site *site)
{
    char **label = SB_ITEM_FOR(&labels->index, SB_KEY(LABEL_SITE, SB_WORD(site)), labels->all);
    if (!*label)
        *label = sb_quote(site_text(site));
    return *label;
}

const char *sb_label_operation(struct sb_labels *labels, const char *prefix,
                               const struct sb_cause_key *key, const char *suffix)
{
    char **label = SB_ITEM_FOR(
        &labels->index,
        SB_KEY(LABEL_OPERATION, SB_WORD(prefix), key->kind, SB_WORD(key->name), SB_WORD(suffix)),
        labels->all);
    if (!*label) {
        char *name = !key->name || key->kind == SB_CAUSE_GRAPH
                         ? sb_duplicate(sb_cause_kind_name(key->kind))
                     : sb_group_kernels(key->name) ? sb_duplicate("kernel group")
                                                   : sb_short_kernel_name(key->name);
        *label = sb_quote(sb_format("%s%s%s", prefix, name, suffix));
        free(name);
    }
    return *label;
}

const char *sb_label_stretch(struct sb_labels *labels, const struct sb_host_stretch *stretch)
{
    char **label = SB_ITEM_FOR(&labels->index,
                               SB_KEY(LABEL_STRETCH, stretch->kind, stretch->activity,
                                      SB_WORD(stretch->site), SB_WORD(stretch->after)),
                               labels->all);
    if (!*label) {
        struct sb_string_pool pool = {0};
        *label = sb_quote(
            sb_format("%s %s", sb_host_doing_phrase(&pool, stretch->activity, stretch->kind, NULL),
                      sb_idle_place(&pool, stretch->site, stretch->after)));
        sb_string_pool_clear(&pool);
    }
    return *label;
}

void sb_labels_free(struct sb_labels *labels)
{
    SB_EACH (label, labels->all)
        free(*label);
    free((void *)labels->all.items);
    sb_index_clear(&labels->index);
}
