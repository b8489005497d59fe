#include "symbols/site_phrase.h"

#include "support/text.h"
#include "symbols/names/short_name.h"

#include <inttypes.h>
#include <stdlib.h>

char *sb_site_phrase(const struct sb_site *site)
{
    if (site && site->file && site->line)
        return sb_format("%s %s:%" PRIu32, site->approximate ? "near" : "at",
                         sb_file_name(site->file), site->line);
    if (site && site->function) {
        char *function = sb_short_function_name(site->function);
        char *phrase = sb_format("in %s", function);
        free(function);
        return phrase;
    }
    if (site && site->module)
        return sb_format("at %s+0x%" PRIx64, sb_file_name(site->module), site->offset);
    return sb_duplicate("at an unknown place");
}
