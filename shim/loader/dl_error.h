/* Keeps a message of dlerror's that the program has not yet read, which our own use of the loader
 * would clear. Both calls leave errno alone. */
#pragma once

/* Before we use the loader. Returns NULL if there is no such message. */
char *sb_dl_error_take(void);

/* After. Frees what was taken. */
void sb_dl_error_put_back(char *taken);
