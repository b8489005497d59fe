#include "analysis/ranks/pass/mpi_lines.h"

#include "support/text.h"
#include "symbols/sources/source_file.h"

#include <stdlib.h>
#include <string.h>

/* Those with a capital take buffers. Names that other libraries use as well are left out. */
static const char methods[] =
    "Barrier barrier Allreduce allreduce Allgather Allgatherv allgather Alltoall Alltoallv "
    "alltoall "
    "Bcast bcast Reduce Reduce_scatter Gather Gatherv Scatter Scatterv Send Ssend Recv Sendrecv "
    "sendrecv Wait Waitall waitall";

static bool calls_method(const char *line, size_t bytes)
{
    for (const char *at = line; at < line + bytes && *at != '#'; at++) {
        size_t length = *at == '.' ? sb_identifier_bytes(at + 1) : 0;
        if (length && at[1 + length] == '(' && sb_is_word_of(at + 1, length, methods))
            return true;
    }
    return false;
}

static void read_file(struct sb_mpi_lines *lines, const char *path)
{
    struct sb_source_file file = {0};
    if (sb_source_file_read(path, &file) && strstr(file.text, "mpi4py")) {
        const char *next = file.text;
        for (uint64_t number = 1; next < file.text + file.bytes; number++) {
            const char *line = next;
            if (calls_method(line, sb_source_file_next_line(&file, &next)))
                sb_index_of(&lines->known, SB_KEY(SB_WORD(path), number), 0);
        }
    }
    free(file.text);
}

bool sb_line_calls_mpi(struct sb_mpi_lines *lines, const struct sb_site *site)
{
    if (!site->python || !site->file || !site->line)
        return false;
    size_t ignored = 0;
    if (!sb_index_find(&lines->known, SB_KEY(SB_WORD(site->file)), &ignored)) {
        sb_index_of(&lines->known, SB_KEY(SB_WORD(site->file)), 0);
        read_file(lines, site->file);
    }
    return sb_index_find(&lines->known, SB_KEY(SB_WORD(site->file), site->line), &ignored);
}
