/* Stands in front of libc's syscall, which is libc's only way to put a seccomp filter on another
 * thread. C cannot pass on a seventh argument that may not be there: it writes to that place. */
#include <sys/syscall.h>

    .text
    .globl syscall, sb_syscall, sb_enter_kernel
    .hidden sb_syscall, sb_enter_kernel
    .type syscall, %function
    .type sb_enter_kernel, %function

#if defined(__x86_64__)

syscall:
sb_syscall:
    .cfi_startproc
    endbr64
    cmp $SYS_seccomp, %rdi
    je sb_seccomp
    jmp *sb_next_syscall(%rip)
    .cfi_endproc
    .size syscall, . - syscall

sb_enter_kernel:
    .cfi_startproc
    endbr64
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    mov %rax, %rdi
    jmp sb_result_of_syscall
    .cfi_endproc
    .size sb_enter_kernel, . - sb_enter_kernel

#else

syscall:
sb_syscall:
    .cfi_startproc
    hint #34 /* bti c */
    cmp w0, #SYS_seccomp
    b.ne 1f
    b sb_seccomp
1:  adrp x16, sb_next_syscall
    ldr x16, [x16, :lo12:sb_next_syscall]
    br x16
    .cfi_endproc
    .size syscall, . - syscall

sb_enter_kernel:
    .cfi_startproc
    hint #34
    mov w8, w0
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x4
    mov x4, x5
    mov x5, x6
    svc #0
    b sb_result_of_syscall
    .cfi_endproc
    .size sb_enter_kernel, . - sb_enter_kernel

#endif

    .section .note.GNU-stack, "", %progbits
