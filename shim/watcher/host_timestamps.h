/* Times the work that is still pending when a context is destroyed. The destroying call waits for
 * it, but marks must not be queried meanwhile, so a host function behind each one reads
 * the clock. */
#pragma once

#include "driver/streams.h"

/* How long after its mark a host function runs, at most. */
#define SB_TIMESTAMP_DELAY_NS (200 * SB_US)

/* For the watcher alone. Each pending mark's timestamp_ns is set once it is done, or stays 0. */
void sb_host_timestamps_request(struct sb_stream *stream);
