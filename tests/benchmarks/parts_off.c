/* The switch that pytorch_step.py writes to. */
#include "core/parts.h"

__attribute__((used)) volatile unsigned sb_parts_off;
