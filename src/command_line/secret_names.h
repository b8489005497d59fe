/* What the name of an option, a variable or a field says about its value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Stands for each secret. It means nothing to a shell. */
#define SB_HIDDEN "REDACTED"

enum sb_secrecy {
    SB_NAME_ORDINARY,
    SB_NAME_OF_HASH,  /* --revision: a hash or a UUID is what it should hold */
    SB_NAME_PASSWORD, /* -p, which is as often a port or a path */
    SB_NAME_DOUBTFUL, /* --max-tokens, --sort-key, --password-file: the value decides */
    SB_NAME_SECRET,
};

/* How many bytes of the text are a name, with any dashes in front. */
size_t sb_name_bytes(const char *text);

/* In any case, and with its words joined in any way. */
enum sb_secrecy sb_name_secrecy(const char *name, size_t bytes);

bool sb_value_is_secret(enum sb_secrecy secrecy, const char *value, size_t bytes);
