#include "python/interpreter.h"

#include "core/log.h"

#include <stdio.h>

#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_FREE_THREADED_POSITION 16U

/* Layouts are fixed only from a version's first release, so "3.14.0a2" gets none. */
static const struct sb_python_layout *layout_of(const char *version)
{
    unsigned minor;
    char suffix;
    if (sscanf(version, "3.%3u.%*u%c", &minor, &suffix) != 2 || (suffix != ' ' && suffix != '+'))
        return NULL;
    for (size_t i = 0; i < sb_python_layout_count; i++)
        if (sb_python_layouts[i].minor_version == minor)
            return &sb_python_layouts[i];
    return NULL;
}

/* Returns NULL if the interpreter's own account of its layout agrees with ours. */
static const char *check_published(const struct sb_python_layout *layout, const uint8_t *runtime)
{
    if (!runtime || memcmp(runtime, PUBLISHED_COOKIE, strlen(PUBLISHED_COOKIE)) != 0)
        return " (an unusual build)";
    if (sb_python_word_at(runtime, PUBLISHED_FREE_THREADED_POSITION))
        return " (a free-threaded build)";
    for (size_t i = 0; i < SB_PYTHON_MAX_PUBLISHED && layout->published[i].position; i++)
        if (sb_python_word_at(runtime, layout->published[i].position) != layout->published[i].value)
            return " (an unusual build)";
    return NULL;
}

/* Returns NULL, or what to add to the version in the note. */
static const char *find_obstacle(void *(*find_symbol)(const char *name),
                                 const struct sb_python_interpreter *interpreter)
{
    if (!interpreter->layout)
        return "";
    if (find_symbol("_Py_NegativeRefcount"))
        return " (a debug build)";
    if (!interpreter->this_thread_state || !interpreter->is_finalizing)
        return " (an unusual build)";
    if (interpreter->layout->published[0].position)
        return check_published(interpreter->layout, find_symbol("_PyRuntime"));
    /* Before 3.13 only --with-trace-refs exports this, and it moves every field of every object. */
    if (find_symbol("_Py_ForgetReference"))
        return " (a debug build)";
    return NULL;
}

bool sb_python_find_interpreter(void *(*find_symbol)(const char *name),
                                struct sb_python_interpreter *out)
{
    const char *(*get_version)(void) = (const char *(*)(void))find_symbol("Py_GetVersion");
    if (!get_version)
        return false;
    const char *version = get_version();

    void *is_finalizing = find_symbol("Py_IsFinalizing");
    if (!is_finalizing)
        is_finalizing = find_symbol("_Py_IsFinalizing");
    *out = (struct sb_python_interpreter){
        .layout = layout_of(version),
        .this_thread_state = (void *(*)(void))find_symbol("PyGILState_GetThisThreadState"),
        .is_finalizing = (int (*)(void))is_finalizing,
    };

    const char *obstacle = find_obstacle(find_symbol, out);
    if (!obstacle)
        return true;
    char text[64];
    snprintf(text, sizeof text, "%.*s%s", (int)strcspn(version, " "), version, obstacle);
    sb_log_note(SB_NOTE_PYTHON_UNKNOWN, 1, text);
    return false;
}
