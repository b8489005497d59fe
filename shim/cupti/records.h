/* Turns CUPTI's activity records into our own, with the calls that caused them. */
#pragma once

#include "core/base.h"
#include "cupti/interface.h"

/* Set by each enqueuing call, so that an idle program is not flushed. */
extern atomic_bool sb_cupti_has_new_work;

/* Returns false if there is no memory. */
bool sb_cupti_records_prepare(void);

sb_cupti_callback sb_cupti_on_driver_call;
sb_cupti_buffer_request sb_cupti_on_buffer_request;
sb_cupti_buffer_done sb_cupti_on_buffer_done;
