/* void sb_call_with_result(void *result, void *function)
 *
 * Calls a C++ function that returns an object in memory. C would hide that memory, and we need to
 * see how much of it was written. */
    .text
    .globl sb_call_with_result
    .hidden sb_call_with_result
    .type sb_call_with_result, %function
sb_call_with_result:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    jmp *%rsi
#else
    hint 34 /* bti c */
    mov x8, x0
    mov x16, x1
    br x16
#endif
    .cfi_endproc
    .size sb_call_with_result, . - sb_call_with_result

    .section .note.GNU-stack, "", %progbits
