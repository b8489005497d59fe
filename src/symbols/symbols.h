/* Turns recorded stacks and mangled names into what the user wrote. */
#pragma once

#include "recording/reader/definitions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A place in a program. Sites and strings are interned across all processes, so equal ones are
 * equal pointers, and live until the symbols are closed. Two frames on one line of one file, in one
 * function, are one site. What is unknown is NULL or 0. */
struct sb_site {
    const char *file;
    const char *function;
    const char *module; /* with offset, only where there is no line */
    uint64_t offset;
    uint32_t line;
    bool python;
    bool approximate; /* a tail call took the frame, and this is its caller */
};

struct sb_frame {
    const struct sb_site *site;
    bool own; /* the user's code, not a library's */
};

/* What was timing candidate kernels to pick the fastest. */
enum sb_tuner {
    SB_TUNER_NONE,
    SB_TUNER_CUDNN,
    SB_TUNER_TRITON,
    SB_TUNER_TUNABLE_OP,
    SB_TUNER_COMPILER, /* Inductor or XLA, as a part of compiling */
    SB_TUNER_COUNT
};

/* What a line's work means, where its stack tells. */
enum sb_host_activity {
    SB_HOST_ACTIVITY_NONE,
    SB_HOST_ACTIVITY_DATA_LOADING,
    SB_HOST_ACTIVITY_COMPILING,
    SB_HOST_ACTIVITY_IMPORT,
    SB_HOST_ACTIVITY_CHECKPOINT,
    SB_HOST_ACTIVITY_COMMUNICATION,
    SB_HOST_ACTIVITY_COUNT
};

/* Where a call came from. */
struct sb_origin {
    const struct sb_site *site; /* the innermost frame of the user's own code; never NULL */
    const char *runtime_call;   /* "cudaMemcpy", if the stack passes through the CUDA runtime */
    const char *via;            /* what the site called, if no CUDA call: "thrust::copy" */
    const char *library;        /* file name of the innermost module that is not CUDA's own */
    const char *role;           /* "PyTorch's backward thread", where that explains the site */
    /* Equal for stacks of one process that differ only inside runtime_call; 0 without one. */
    uint64_t caller_key;
    bool is_own; /* false if the site is a library's, for want of a frame of the user's */
    /* The user's line asks for this very call, by its name or through a function such as
     * Tensor.item or thrust::copy. Otherwise a library makes it for ends of its own. */
    bool is_direct;
    bool is_in_pools_allocation; /* PyTorch's pool frees there only when memory has run out */
    enum sb_tuner tuner;
    bool is_in_jax; /* the site called into JAX or XLA */
    enum sb_host_activity activity;
    const struct sb_site
        *outer; /* the user's line that began the activity, unless that is `site` */
    /* Between the site and the call, the innermost line of a library that is more than a tool, as
     * a model or a trainer is, and what that line called. NULL if there is none. */
    const struct sb_site *inner;
    const char *inner_via;
};

/* Where in a model a call was made. What cannot be told is NULL. */
struct sb_framework_place {
    const char *modules;       /* their classes, outermost first: "Net/Block/Linear" */
    const char *operator_name; /* the innermost: "aten::addmm" */
};

/* The frames of a stack that lie inside PyTorch's autograd engine; all of them if it is in none. */
struct sb_autograd_frames {
    const char *operator_name;  /* the innermost: "aten::addmm" */
    const char *function_class; /* the torch.autograd.Function whose backward is running */
    bool has_own;
    bool has_code;   /* Python's or the user's, beyond PyTorch's own derivatives */
    bool recomputes; /* a checkpointed block runs forward again */
};

struct sb_symbol_options {
    const char *const *own_paths; /* code under these is the user's, wherever it is installed */
    size_t own_path_count;
    const char *const *skip_paths; /* code under these is a library's */
    size_t skip_path_count;
};

/* The version of a source file that ran. */
struct sb_source_digest {
    const char *file; /* as a site has it */
    const char *md5;
    const char *path; /* where this machine was seen to have it, or NULL; not in JSON */
};

typedef SB_LIST(struct sb_source_digest) sb_source_digests;

struct sb_symbols;

struct sb_symbols *sb_symbols_open(const struct sb_symbol_options *options);
void sb_symbols_close(struct sb_symbols *symbols);

/* A recording's folder can keep what was read from its binaries, for when those are gone. Load
 * before the first question and save after the last. Both return 0 or a negative errno, and a
 * failure costs only that copy. Saving does nothing if nothing new was read. */
int sb_symbols_load(struct sb_symbols *symbols, const char *folder);
int sb_symbols_save(const struct sb_symbols *symbols, const char *folder);

/* The same between processes, with the notes and the sources' versions. The text is interned. */
const char *sb_symbols_export(struct sb_symbols *symbols, bool with_modules);
void sb_symbols_import(struct sb_symbols *symbols, const char *exported);

/* Stack 0 gives a site of which nothing is known. The caller keeps the answer for each stack. */
struct sb_origin sb_symbols_origin(struct sb_symbols *symbols,
                                   const struct sb_definitions *definitions, uint32_t stack);

struct sb_framework_place sb_symbols_framework(struct sb_symbols *symbols,
                                               const struct sb_definitions *definitions,
                                               uint32_t stack);

struct sb_autograd_frames sb_symbols_autograd(struct sb_symbols *symbols,
                                              const struct sb_definitions *definitions,
                                              uint32_t stack);

/* Appends a digest for each file of those origins' sites whose version can be proved. */
void sb_symbols_sources(struct sb_symbols *symbols, sb_source_digests *digests);

/* The whole stack, innermost first, with inlined and Python frames in their places. The caller
 * frees *frames. Returns their count. */
size_t sb_symbols_frames(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                         uint32_t stack, struct sb_frame **frames);

/* Only the user's frames, for telling stacks apart. A binary that is gone gets no note for these.
 */
size_t sb_symbols_own_frames(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                             uint32_t stack, struct sb_frame **frames);

/* Names the program's host function, or returns NULL. The stack's frames are entry addresses, plus
 * one: what the driver was given, then any function that its data starts with. `runtime_call` is
 * that of the call's origin. */
const char *sb_symbols_callback(struct sb_symbols *symbols,
                                const struct sb_definitions *definitions, uint32_t stack,
                                const char *runtime_call);

/* Interns a site that was not found through a stack, with its strings. */
const struct sb_site *sb_symbols_site(struct sb_symbols *symbols, struct sb_site site);

/* The whole demangled name, interned. A name that is not mangled stays as it is. */
const char *sb_symbols_demangle(struct sb_symbols *symbols, const char *name);

/* Sentences on what kept sites from having lines, each with its remedy: a module without debug
 * lines that holds a site, or one that is missing or was rebuilt. Returns their count. */
size_t sb_symbols_notes(const struct sb_symbols *symbols, const char *const **notes);
