/* Leads the program's calls of the driver to our wrappers, though we export none of their names.
 *
 * An export would also capture every variable, stub and weak reference of the same name. So the
 * driver's own symbols are given our addresses, once it is loaded and before its constructors run.
 * The loader then hands out a wrapper exactly where it would have handed out the driver's function.
 * The functions that a collector contests get forwarders in the same way. */
#pragma once

#include <stdbool.h>

/* Does nothing if no library has been loaded since the last time. */
void sb_interpose_new_libraries(void);

/* False if libraries are loaded without our hearing of it, as in a program built with -pg. */
bool sb_library_loads_are_seen(void);
