/* NVTX's tool interface. NVTX loads the shim as its tool through NVTX_INJECTION64_PATH. */
#pragma once

/* Notes it if the variable names another tool, since there will then be no ranges. */
void sb_nvtx_note_rival(void);
