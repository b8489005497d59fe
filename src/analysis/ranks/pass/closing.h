/* Turns what a pass gathered for one device into its account, keeping only what matters. */
#pragma once

#include "analysis/ranks/pass/series.h"

/* Takes over the device's series. The first device also gets those that no launch has placed. */
struct sb_rank_account sb_close_account(struct sb_series_set *set,
                                        const struct sb_device_time *time, bool is_first);
