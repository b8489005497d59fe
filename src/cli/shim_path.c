/* stallblame shim-path: the wrapper script asks this when LD_PRELOAD cannot hold the plain path. */
#include "cli/commands.h"
#include "cli/common/messages.h"
#include "cli/common/preload.h"

#include <stdio.h>
#include <stdlib.h>

int sb_shim_path_command(int argc, char **argv)
{
    if (argc != 1)
        return sb_refuse("%s takes no arguments", argv[0]);
    char *shim = NULL;
    struct sb_error error;
    if (sb_find_shim(&shim, &error) < 0)
        return sb_refuse("%s", error.message);
    puts(shim);
    free(shim);
    return SB_EXIT_DONE;
}
