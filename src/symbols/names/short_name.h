/* Cuts demangled names down to what a person would recognise. */
#pragma once

/* "move_bodies" for "move_bodies(Body*, int)"; a Thrust or CUB kernel by its algorithm and functor,
 * as "thrust::for_each(add_to_bin)". At most 60 bytes. The caller frees it. */
char *sb_short_kernel_name(const char *demangled);

/* "Solver::step()" for any overload or instance of it. The caller frees it. */
char *sb_short_function_name(const char *demangled);
