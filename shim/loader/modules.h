/* The executable and shared libraries that stacks point into. */
#pragma once

#include "core/base.h"
#include "recording/format.h"

/* Turns an address into a module, which is put on record if it is new, and an address within it. */
struct sb_native_frame sb_module_frame(uintptr_t address);

/* Changes when a module on record has been unloaded, after which an address may mean other code. */
uint64_t sb_modules_generation(void);

/* The shim's file, as the loader was given it, or NULL. */
const char *sb_own_module_path(void);
