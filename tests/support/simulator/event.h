/* Events, for the launches and graphs that record them or wait for them. */
#pragma once

#include "timeline.h"

CUresult sim_event_record(CUevent event, CUstream stream);
void sim_event_set_end(CUevent event, struct sim_moment *end);
/* Of its latest recording, which may be another process's. */
struct sim_moment *sim_event_end(CUevent event);
