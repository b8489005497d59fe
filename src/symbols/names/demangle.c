#include "symbols/names/demangle.h"

#include "support/memory.h"
#include "support/text.h"

#include <setjmp.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares it again, differently */
#include <libiberty/demangle.h>

/* The demangler's own limit refuses ordinary Thrust names, so these stand in for it. */
enum {
    MAX_MANGLED_BYTES = 32768,
    MAX_DEMANGLED_BYTES = 256 * 1024,
    MAX_TEMPLATES_TIMES_REFERENCES = 50000,
};

struct output {
    jmp_buf too_long;
    size_t bytes;
    char text[MAX_DEMANGLED_BYTES + 1];
};

/* Back-references let a short name expand without bound. The demangler owns no memory while it
 * calls this, so jumping out of it is safe. */
static void collect(const char *piece, size_t bytes, void *opaque)
{
    struct output *output = opaque;
    if (bytes > MAX_DEMANGLED_BYTES - output->bytes)
        longjmp(output->too_long, 1);
    memcpy(output->text + output->bytes, piece, bytes);
    output->bytes += bytes;
}

/* The demangler puts a table of templates by references to their parameters on the stack. */
static bool fits_on_stack(const char *mangled)
{
    size_t templates = 0;
    size_t references = 0;
    const char *at = mangled;
    for (; *at; at++) {
        templates += *at == 'I';
        references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return at - mangled <= MAX_MANGLED_BYTES &&
           templates * references <= MAX_TEMPLATES_TIMES_REFERENCES;
}

static bool demangle_into(const char *mangled, struct output *output)
{
    output->bytes = 0;
    if (setjmp(output->too_long))
        return false;
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    if (!cplus_demangle_v3_callback(mangled, options, collect, output))
        return false;
    output->text[output->bytes] = '\0';
    return true;
}

/* Separate compilation names a static kernel __nv_static_<length>_<unit of that length>_<name>. */
static const char *skip_static_prefix(const char *name)
{
    const char *digits = sb_after(name, "__nv_static_");
    if (!digits || !isdigit((unsigned char)*digits))
        return name;
    char *unit = NULL;
    size_t unit_bytes = strtoul(digits, &unit, 10);
    size_t left = strlen(unit);
    return left > 2 && unit_bytes < left - 2 && unit[unit_bytes + 1] == '_' ? unit + unit_bytes + 2
                                                                            : name;
}

/* nvcc wraps what has internal linkage in a namespace named _INTERNAL_<hash and file>. */
static void remove_internal_namespaces(char *text)
{
    char *kept = text;
    for (const char *at = text; *at;) {
        size_t bytes = sb_identifier_bytes(at);
        if (sb_starts_with(at, "_INTERNAL_") && sb_starts_with(at + bytes, "::")) {
            at += bytes + 2;
            continue;
        }
        bytes += bytes == 0;
        memmove(kept, at, bytes);
        kept += bytes;
        at += bytes;
    }
    *kept = '\0';
}

char *sb_demangle(const char *name)
{
    name = skip_static_prefix(name);
    if (!sb_starts_with(name, "_Z") || !fits_on_stack(name))
        return sb_duplicate(name);
    struct output *output = malloc(sizeof *output);
    if (!output)
        sb_out_of_memory();
    char *demangled = sb_duplicate(demangle_into(name, output) ? output->text : name);
    free(output);
    remove_internal_namespaces(demangled);
    return demangled;
}

char *sb_demangle_symbol(const char *symbol)
{
    /* Each function of NCCL's has a second name for tools, which a symbol table may list first. */
    symbol += sb_starts_with(symbol, "pnccl");
    /* Go and other languages have dots of their own in names. */
    size_t bytes = strcspn(symbol, ".@");
    const char *suffix = symbol + bytes + (symbol[bytes] != '\0');
    bool clone = symbol[bytes] == '@' || sb_starts_with(symbol, "_Z") ||
                 sb_is_word_of(suffix, sb_identifier_bytes(suffix),
                               "cold constprop isra part lto_priv llvm localalias _omp_fn");
    char *whole = clone && bytes ? sb_format("%.*s", (int)bytes, symbol) : sb_duplicate(symbol);
    char *demangled = sb_demangle(whole);
    free(whole);
    return demangled;
}
