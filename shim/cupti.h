#pragma once
#include "call.h"
static inline bool sb_cupti_is_requested(void)
{
    return false;
}
static inline void sb_cupti_call_entered(struct sb_call *call)
{
    (void)call;
}
static inline void sb_cupti_call_ended(struct sb_call *call)
{
    (void)call;
}
