#include "kernels.h"

/* The simulated driver knows the second parameter by its name. */
#define HEAD(name)                                                                                 \
    ".visible .entry " name "(.param .u64 ns, .param .u64 stallblame_stamps)\n"                    \
    "{\n"                                                                                          \
    "  .reg .pred %p;\n"                                                                           \
    "  .reg .b32 %thread, %block;\n"                                                               \
    "  .reg .b64 %ns, %out, %start, %now, %spent, %slot, %offset;\n"

/* Ten seconds at most, whatever is asked. A clock that steps back ends the loop too. */
#define SPIN                                                                                       \
    "  mov.u64 %start, %globaltimer;\n"                                                            \
    "  ld.param.u64 %ns, [ns];\n"                                                                  \
    "  min.u64 %ns, %ns, 10000000000;\n"                                                           \
    "AGAIN:\n"                                                                                     \
    "  mov.u64 %now, %globaltimer;\n"                                                              \
    "  sub.u64 %spent, %now, %start;\n"                                                            \
    "  setp.lt.u64 %p, %spent, %ns;\n"                                                             \
    "  @%p bra AGAIN;\n"

#define STAMP                                                                                      \
    "  mov.u32 %thread, %tid.x;\n"                                                                 \
    "  mov.u32 %block, %ctaid.x;\n"                                                                \
    "  or.b32 %thread, %thread, %block;\n"                                                         \
    "  ld.param.u64 %out, [stallblame_stamps];\n"                                                  \
    "  setp.ne.u32 %p, %thread, 0;\n"                                                              \
    "  setp.eq.or.u64 %p, %out, 0, %p;\n"                                                          \
    "  @%p ret;\n"                                                                                 \
    "  cvta.to.global.u64 %out, %out;\n"                                                           \
    "  st.global.u64 [%out], %start;\n"                                                            \
    "  st.global.u64 [%out+8], %now;\n"                                                            \
    "  ret;\n"                                                                                     \
    "}\n"

/* Passes %now through a slot that is only known at run time, so the array cannot be dropped. */
#define THROUGH_LOCAL_MEMORY                                                                       \
    "  mov.u64 %slot, scratch;\n"                                                                  \
    "  and.b64 %offset, %now, 8184;\n"                                                             \
    "  add.u64 %offset, %slot, %offset;\n"                                                         \
    "  st.local.u64 [%offset], %now;\n"                                                            \
    "  shr.u64 %spent, %spent, 60;\n"                                                              \
    "  mad.lo.u64 %offset, %spent, 8, %offset;\n"                                                  \
    "  ld.local.u64 %now, [%offset];\n"

#define KERNEL(name) HEAD(name) SPIN STAMP

// clang-format off
const char kernels_ptx[] =
    ".version 7.0\n"
    ".target sm_52\n"
    ".address_size 64\n"
    KERNEL("first")
    KERNEL("second")
    KERNEL("third")
    KERNEL("fourth")
    KERNEL("innocent")
    KERNEL("move_bodies")
    HEAD("large_frame") "  .local .align 8 .b8 scratch[8192];\n" SPIN THROUGH_LOCAL_MEMORY STAMP;
// clang-format on
