#pragma once

#include "entry.h"

CUresult sim_event_record(CUevent event, CUstream stream);
