/* Takes demangled C++ names apart. */
#pragma once

#include <stdbool.h>

#define SB_LAMBDA "{lambda}"

/* The qualified name alone: no return type, template arguments, parameters, or anonymous or ABI
 * namespaces. Any lambda is SB_LAMBDA. The caller frees it. */
char *sb_plain_name(const char *demangled);

/* "step" in "app::Solver::step", which must be a plain name. */
const char *sb_last_component(const char *plain);

/* Whether a plain name lies in one of the space-separated outermost namespaces. */
bool sb_is_in_namespace(const char *plain, const char *namespaces);

/* The text just inside the first template argument list of the name itself, which for a lambda is
 * that of the function around it. NULL if there is none. */
const char *sb_template_arguments(const char *demangled);

/* Copies the argument at *cursor and moves on; NULL at the list's end. The caller frees it. */
char *sb_next_template_argument(const char **cursor);
