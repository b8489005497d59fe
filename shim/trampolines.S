/* The two entry points that must reach their target by a jump, which C cannot promise. */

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

#else
#error "The shim has trampolines for x86-64 and aarch64 only."
#endif

    .section .note.GNU-stack, "", %progbits
