/* Records how this process was started: by which command, and under which launcher. */
#pragma once

#include "recording/format.h"

/* Fills in the record's three strings for it, none of which holds a secret. */
void sb_command_line_record(const char *start_folder, struct sb_process_record *process);
