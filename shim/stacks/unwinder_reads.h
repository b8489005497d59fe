/* Keeps libunwind away from the program's descriptors.
 *
 * It tests an address by passing a byte through a pipe of its own. A program that closes all its
 * descriptors and opens others in their place would have its files read, written and closed. */
#pragma once

/* Gives the loaded libunwind a way to read memory that needs no descriptor. */
void sb_unwinder_replace_reads(void *library);
