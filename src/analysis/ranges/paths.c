#include "analysis/ranges/paths.h"

#include "result/range_pattern.h"

#include <stdlib.h>
#include <string.h>

void sb_label_list_add(struct sb_label_list *list, const char *label,
                       struct sb_string_pool *strings)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == label && strchr(label, '*'))
            return;
    if (list->count == SB_MAX_PATH_LABELS)
        list->items[--list->count - 1] = sb_intern(strings, SB_ANY_NAME);
    list->items[list->count++] = label;
}

static const char *join(const struct sb_label_list *list, struct sb_string_pool *strings)
{
    sb_bytes text = {0};
    for (size_t i = 0; i < list->count; i++) {
        sb_bytes_append(&text, list->items[i], strlen(list->items[i]));
        *SB_APPEND(text) = i + 1 < list->count ? '/' : '\0';
    }
    return sb_intern_and_free(strings, (char *)text.items);
}

struct sb_range_path *sb_range_path_of(struct sb_range_paths *paths,
                                       const struct sb_label_list *list,
                                       struct sb_string_pool *strings)
{
    const char *text = join(list, strings);
    struct sb_range_path **path = SB_ITEM_FOR(&paths->index, SB_KEY(SB_WORD(text)), paths->all);
    if (!*path) {
        size_t bytes = list->count * sizeof *list->items;
        *path = sb_allocate(sizeof **path + bytes);
        (*path)->final = (*path)->text = text;
        (*path)->count = list->count;
        memcpy((void *)(*path)->labels, (const void *)list->items, bytes);
    }
    return *path;
}

/* Returns whether any has changed. */
static bool list_labels_now(const struct sb_range_path *path, struct sb_range_labels *labels,
                            struct sb_label_list *list)
{
    bool has_changed = false;
    list->count = 0;
    for (size_t i = 0; i < path->count; i++) {
        const char *label = sb_range_label_now(labels, path->labels[i]);
        has_changed |= label != path->labels[i];
        sb_label_list_add(list, label, labels->strings);
    }
    return has_changed;
}

const struct sb_range_path *sb_range_path_now(struct sb_range_paths *paths,
                                              const struct sb_range_path *path,
                                              struct sb_range_labels *labels)
{
    struct sb_label_list list;
    return list_labels_now(path, labels, &list) ? sb_range_path_of(paths, &list, labels->strings)
                                                : path;
}

/* What is rolled up already goes first, so that the names which it stands for take no room. */
static int rolled_up_first(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int order = !strchr(a, '*') - !strchr(b, '*');
    return order ? order : strcmp(a, b);
}

void sb_range_paths_settle(struct sb_range_paths *paths, const char *wanted,
                           struct sb_string_pool *strings)
{
    SB_LIST(const char *) met = {0};
    struct sb_index index = {0};
    SB_EACH (path, paths->all)
        for (size_t i = 0; i < (*path)->count; i++)
            *SB_ITEM_FOR(&index, SB_KEY(SB_WORD((*path)->labels[i])), met) = (*path)->labels[i];
    sb_index_clear(&index);
    SB_SORT(met, rolled_up_first);

    struct sb_range_labels labels = {.strings = strings, .wanted = wanted};
    SB_EACH (label, met)
        sb_range_labels_add(&labels, *label);
    struct sb_label_list list;
    SB_EACH (path, paths->all)
        if (list_labels_now(*path, &labels, &list))
            (*path)->final = join(&list, strings);
    sb_range_labels_free(&labels);
    free((void *)met.items);
}

const char *sb_range_path_settled(const struct sb_range_paths *paths, const char *text)
{
    size_t number = 0;
    bool is_known = sb_index_find(&paths->index, SB_KEY(SB_WORD(text)), &number);
    return is_known ? paths->all.items[number]->final : text;
}

void sb_range_paths_free(struct sb_range_paths *paths)
{
    SB_EACH (path, paths->all)
        free(*path);
    free((void *)paths->all.items);
    sb_index_clear(&paths->index);
}
