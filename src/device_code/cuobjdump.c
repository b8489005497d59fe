#include "device_code/cuobjdump.h"

#include "support/clock.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT_NS (2 * SB_SECOND)
#define MAX_OUTPUT_BYTES (32U << 20)

/* Returns the folder, which the caller frees. A relative one would run whatever lies about. */
static char *find_folder(void)
{
    const char *path = getenv("PATH");
    const char *home = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : getenv("CUDA_PATH");
    char *folders = sb_format("%s:%s/bin:/usr/local/cuda/bin", path ? path : "", home ? home : ".");
    char *found = NULL;
    for (char *rest = folders, *folder; !found && (folder = strtok_r(rest, ":", &rest));) {
        char *program = sb_format("%s/cuobjdump", folder);
        if (folder[0] == '/' && access(program, X_OK) == 0)
            found = sb_duplicate(folder);
        free(program);
    }
    free(folders);
    return found;
}

/* In a group of its own, so that the disassembler that it starts can be ended with it. Its bare
 * environment keeps our own preload out. */
static pid_t start(const char *folder, const char *const *options, int file, int output)
{
    char *program = sb_format("%s/cuobjdump", folder);
    char *input = sb_format("/proc/self/fd/%d", file);
    char *path = sb_format("PATH=%s:%s", folder, getenv("PATH") ? getenv("PATH") : "/usr/bin");
    char *temporary = sb_format("TMPDIR=%s", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    SB_LIST(const char *) words = {0};
    *SB_APPEND(words) = program;
    while (*options)
        *SB_APPEND(words) = *options++;
    *SB_APPEND(words) = input;
    *SB_APPEND(words) = NULL;
    pid_t child = fork();
    if (child == 0) {
        int nothing = open("/dev/null", O_WRONLY);
        if (setpgid(0, 0) == 0 && fcntl(file, F_SETFD, 0) == 0 &&
            dup2(output, STDOUT_FILENO) >= 0 && dup2(nothing, STDERR_FILENO) >= 0)
            execve(program, (char *const *)words.items, (char *const[]){path, temporary, NULL});
        _exit(127);
    }
    free((void *)words.items);
    free(temporary);
    free(path);
    free(input);
    free(program);
    return child;
}

/* The buffer's pages cost nothing until they are written. */
static char *read_all(int input)
{
    char *text = sb_allocate(MAX_OUTPUT_BYTES + 1);
    uint64_t deadline_ns = sb_clock_now_ns() + TIME_LIMIT_NS;
    for (size_t bytes = 0; bytes < MAX_OUTPUT_BYTES;) {
        int left_ms = sb_ms_until(deadline_ns);
        if (left_ms <= 0 || poll(&(struct pollfd){input, POLLIN, 0}, 1, left_ms) <= 0)
            break;
        ssize_t got = read(input, text + bytes, MAX_OUTPUT_BYTES - bytes);
        if (got == 0)
            return text;
        if (got < 0)
            break;
        bytes += (size_t)got;
    }
    free(text);
    return NULL;
}

char *sb_run_cuobjdump(const char *const *options, int file)
{
    char *folder = find_folder();
    int ends[2];
    if (!folder || pipe2(ends, O_CLOEXEC) < 0) {
        free(folder);
        return NULL;
    }
    pid_t child = start(folder, options, file, ends[1]);
    close(ends[1]);
    char *text = child > 0 ? read_all(ends[0]) : NULL;
    close(ends[0]);
    if (child > 0) {
        if (kill(-child, SIGKILL) < 0 && !text)
            kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    free(folder);
    return text;
}
