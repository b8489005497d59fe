/* The switch that the workloads write to. They find its address in their environment. */
#include "core/parts.h"

#include <stdio.h>
#include <stdlib.h>

volatile unsigned sb_parts_off;

__attribute__((constructor)) static void publish_address(void)
{
    char address[24];
    snprintf(address, sizeof address, "%p", (void *)&sb_parts_off);
    setenv("PARTS_OFF_ADDRESS", address, 1);
}
