/* A one-line message that travels with a negative errno. */
#pragma once

struct sb_error {
    char message[512];
};

/* Formats the message and returns -code, so that a failure is one statement. */
int sb_fail(struct sb_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
