/* Prints the members of one sb_python_layout, from the headers that it is compiled against.
 * python_layouts.py builds and runs it. */
#define Py_BUILD_CORE 1
#include <Python.h>

#if PY_MINOR_VERSION == 10
#include <frameobject.h>
#elif PY_MINOR_VERSION < 14
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interpframe_structs.h>
#endif
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#include <stddef.h>
#include <stdio.h>

#define VALUE(name, value) printf("." #name " = %zu,\n", (size_t)(value))
#define OFFSET(name, type, field) VALUE(name, offsetof(type, field))
#define PUBLISHED(entry, value)                                                                    \
    printf("{%zu, %zu},\n", offsetof(_PyRuntimeState, debug_offsets.entry), (size_t)(value))

static void print_frames(void)
{
#if PY_MINOR_VERSION == 10
    OFFSET(current_frame, PyThreadState, frame);
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction_index, PyFrameObject, f_lasti);
#else
#if PY_MINOR_VERSION < 13
    OFFSET(thread_cframe, PyThreadState, cframe);
    OFFSET(current_frame, _PyCFrame, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_instruction_pointer, _PyInterpreterFrame, prev_instr);
#else
    OFFSET(current_frame, PyThreadState, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_instruction_pointer, _PyInterpreterFrame, instr_ptr);
#endif
    OFFSET(frame_previous, _PyInterpreterFrame, previous);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    VALUE(generator_owner_value, FRAME_OWNED_BY_GENERATOR);
#if PY_MINOR_VERSION == 11
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION < 14
    VALUE(first_native_owner_value, FRAME_OWNED_BY_CSTACK);
#else
    VALUE(first_native_owner_value, FRAME_OWNED_BY_INTERPRETER);
#endif
#endif
}

static void print_code(void)
{
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
    OFFSET(code_line_table, PyCodeObject, co_linetable);
#if PY_MINOR_VERSION == 10
    OFFSET(code_name, PyCodeObject, co_name);
#else
    OFFSET(code_name, PyCodeObject, co_qualname);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 12
    OFFSET(code_version, PyCodeObject, co_version);
#endif
    OFFSET(bytes_size, PyVarObject, ob_size);
    OFFSET(bytes_data, PyBytesObject, ob_sval);
}

/* A bit-field has no offset, so see which bit it sets. */
static unsigned state_bits(PyASCIIObject string)
{
    unsigned bits;
    memcpy(&bits, &string.state, sizeof bits);
    return bits;
}

static void print_strings(void)
{
    OFFSET(string_length, PyASCIIObject, length);
    OFFSET(string_state, PyASCIIObject, state);
    VALUE(string_kind_shift, __builtin_ctz(state_bits((PyASCIIObject){.state.kind = 1})));
    VALUE(string_compact_mask, state_bits((PyASCIIObject){.state.compact = 1}));
    VALUE(string_ascii_mask, state_bits((PyASCIIObject){.state.ascii = 1}));
    VALUE(string_ascii_data, sizeof(PyASCIIObject));
    VALUE(string_compact_data, sizeof(PyCompactUnicodeObject));
    OFFSET(string_data_pointer, PyUnicodeObject, data);
}

/* What an interpreter publishes is read from it, since these move between a version's releases. */
#if PY_MINOR_VERSION >= 13
#define FIELD(name, entry, type, field)                                                            \
    printf("." #name ".published_at = %zu,\n", offsetof(_PyRuntimeState, debug_offsets.entry))
#else
#define FIELD(name, entry, type, field) printf("." #name ".offset = %zu,\n", offsetof(type, field))
#endif

static void print_threads(void)
{
    FIELD(runtime_interpreters, runtime_state.interpreters_head, _PyRuntimeState,
          interpreters.head);
#if PY_MINOR_VERSION < 12
    OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
#else
    FIELD(interpreter_gil, interpreter_state.ceval_gil, PyInterpreterState, ceval.gil);
#endif
#if PY_MINOR_VERSION == 10
    FIELD(interpreter_threads, , PyInterpreterState, tstate_head);
#else
    FIELD(interpreter_threads, interpreter_state.threads_head, PyInterpreterState, threads.head);
#endif
    FIELD(interpreter_gc, interpreter_state.gc, PyInterpreterState, gc);
    FIELD(gc_collecting, gc.collecting, struct _gc_runtime_state, collecting);
#if PY_MINOR_VERSION < 13
    OFFSET(gc_youngest, struct _gc_runtime_state, generations);
    OFFSET(gc_youngest_pointer, struct _gc_runtime_state, generation0);
#endif
    FIELD(thread_next, thread_state.next, PyThreadState, next);
    FIELD(thread_handle, thread_state.thread_id, PyThreadState, thread_id);
}

_Static_assert(offsetof(_PyRuntimeState, interpreters.main) ==
                   offsetof(_PyRuntimeState, interpreters.head) + sizeof(void *),
               "the main interpreter has moved");
_Static_assert(offsetof(struct _gil_runtime_state, last_holder) == 8 &&
                   offsetof(struct _gil_runtime_state, locked) == 16 &&
                   offsetof(struct _gil_runtime_state, cond) == 32,
               "the GIL has changed");

static void print_published(void)
{
#if PY_MINOR_VERSION >= 13
    puts(".published = {");
    PUBLISHED(thread_state.current_frame, offsetof(PyThreadState, current_frame));
    PUBLISHED(interpreter_frame.previous, offsetof(_PyInterpreterFrame, previous));
    PUBLISHED(interpreter_frame.executable, offsetof(_PyInterpreterFrame, f_executable));
    PUBLISHED(interpreter_frame.instr_ptr, offsetof(_PyInterpreterFrame, instr_ptr));
    PUBLISHED(interpreter_frame.owner, offsetof(_PyInterpreterFrame, owner));
    PUBLISHED(code_object.filename, offsetof(PyCodeObject, co_filename));
    PUBLISHED(code_object.qualname, offsetof(PyCodeObject, co_qualname));
    PUBLISHED(code_object.linetable, offsetof(PyCodeObject, co_linetable));
    PUBLISHED(code_object.firstlineno, offsetof(PyCodeObject, co_firstlineno));
    PUBLISHED(code_object.co_code_adaptive, offsetof(PyCodeObject, co_code_adaptive));
    puts("},");
#endif
}

int main(void)
{
    VALUE(minor_version, PY_MINOR_VERSION);
    print_frames();
    print_code();
    print_strings();
    print_threads();
    print_published();
    return 0;
}
