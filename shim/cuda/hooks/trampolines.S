/* The entry points that must reach their target by a jump, which C cannot promise. */
#include "cuda/hooks/forwarders.h"

#if defined(__x86_64__)

/* glibc resolves RTLD_NEXT and RTLD_DEFAULT from the return address, so a lookup that is not ours
 * to answer must arrive with the caller's. sb_route_dlsym returns the function to jump to. */
    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    endbr64
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    call sb_route_dlsym
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    jmp *%rax
    .cfi_endproc
    .size dlsym, . - dlsym

/* Stands for the PTX compiler's entry point, whose arguments are not documented, and counts. */
    .globl sb_jit_entry
    .hidden sb_jit_entry
    .type sb_jit_entry, @function
sb_jit_entry:
    .cfi_startproc
    endbr64
    lock incl sb_jit_count(%rip)
    jmp *sb_jit_target(%rip)
    .cfi_endproc
    .size sb_jit_entry, . - sb_jit_entry

/* Each forwarder loads its index. Argument registers are kept across sb_forwarder_called. */
    .globl sb_forwarder_entries
    .hidden sb_forwarder_entries
    .type sb_forwarder_entries, @function
    .balign SB_FORWARDER_BYTES
sb_forwarder_entries:
    .cfi_startproc
    .set index, 0
    .rept SB_FORWARDER_COUNT
    endbr64
    mov $index, %r11d
    jmp 1f
    .balign SB_FORWARDER_BYTES
    .set index, index + 1
    .endr
1:  .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    sub $128, %rsp
    .cfi_adjust_cfa_offset 128
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
    .endr
    mov %r11d, %edi
    call sb_forwarder_called
    mov %rax, %r11
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
    .endr
    add $128, %rsp
    .cfi_adjust_cfa_offset -128
    .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc
    .size sb_forwarder_entries, . - sb_forwarder_entries

#elif defined(__aarch64__)

    .text
    .globl dlsym
    .type dlsym, %function
dlsym:
    .cfi_startproc
    hint #34 /* bti c */
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset 29, -32
    .cfi_offset 30, -24
    stp x0, x1, [sp, #16]
    bl sb_route_dlsym
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_restore 30
    br x16
    .cfi_endproc
    .size dlsym, . - dlsym

/* The count only has to change, so a lost update does no harm. */
    .globl sb_jit_entry
    .hidden sb_jit_entry
    .type sb_jit_entry, %function
sb_jit_entry:
    .cfi_startproc
    hint #34
    adrp x16, sb_jit_count
    ldr w17, [x16, :lo12:sb_jit_count]
    add w17, w17, #1
    str w17, [x16, :lo12:sb_jit_count]
    adrp x16, sb_jit_target
    ldr x16, [x16, :lo12:sb_jit_target]
    br x16
    .cfi_endproc
    .size sb_jit_entry, . - sb_jit_entry

    .globl sb_forwarder_entries
    .hidden sb_forwarder_entries
    .type sb_forwarder_entries, %function
    .balign SB_FORWARDER_BYTES
sb_forwarder_entries:
    .cfi_startproc
    .set index, 0
    .rept SB_FORWARDER_COUNT
    hint #34
    mov w17, #index
    b 1f
    .balign SB_FORWARDER_BYTES
    .set index, index + 1
    .endr
1:  stp x29, x30, [sp, #-224]!
    .cfi_def_cfa_offset 224
    .cfi_offset 29, -224
    .cfi_offset 30, -216
    stp x0, x1, [sp, #16]
    stp x2, x3, [sp, #32]
    stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]
    str x8, [sp, #80]
    stp q0, q1, [sp, #96]
    stp q2, q3, [sp, #128]
    stp q4, q5, [sp, #160]
    stp q6, q7, [sp, #192]
    mov w0, w17
    bl sb_forwarder_called
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldr x8, [sp, #80]
    ldp q0, q1, [sp, #96]
    ldp q2, q3, [sp, #128]
    ldp q4, q5, [sp, #160]
    ldp q6, q7, [sp, #192]
    ldp x29, x30, [sp], #224
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_restore 30
    br x16
    .cfi_endproc
    .size sb_forwarder_entries, . - sb_forwarder_entries

#else
#error "The shim has trampolines for x86-64 and aarch64 only."
#endif

    .section .note.GNU-stack, "", %progbits
