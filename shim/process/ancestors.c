#include "process/ancestors.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAT_PARENT_FIELD 4
#define STAT_START_FIELD 22

size_t sb_read_small_file(const char *path, char *text, size_t capacity)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes > 0 ? (size_t)bytes : 0;
}

static unsigned long long stat_field(pid_t pid, int field)
{
    char path[32];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    sb_read_small_file(path, text, sizeof text);
    /* The second field is the program's name, which may hold anything. */
    const char *at = strrchr(text, ')');
    for (int passed = 2; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool runs_our_program(pid_t pid)
{
    char path[32];
    struct stat theirs;
    struct stat ours;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return stat(path, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           theirs.st_ino == ours.st_ino && theirs.st_dev == ours.st_dev;
}

static bool has_the_preload(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *mappings = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && mappings && getline(&line, &capacity, mappings) > 0)
        found = strstr(line, "/libstallblame.so");
    free(line);
    if (mappings)
        fclose(mappings);
    return found;
}

unsigned long long sb_start_time(pid_t pid)
{
    return stat_field(pid, STAT_START_FIELD);
}

pid_t sb_preloaded_parent(pid_t pid)
{
    pid_t parent = (pid_t)stat_field(pid, STAT_PARENT_FIELD);
    return parent && has_the_preload(parent) ? parent : 0;
}

pid_t sb_root_process(void)
{
    pid_t root = getpid();
    for (int i = 0; i < SB_MAX_ANCESTORS; i++) {
        pid_t parent = sb_preloaded_parent(root);
        if (!parent || !runs_our_program(parent))
            break;
        root = parent;
    }
    return root;
}

bool sb_is_ancestor_in_program(pid_t pid)
{
    pid_t ancestor = getppid();
    for (int i = 0; i < SB_MAX_ANCESTORS && ancestor && ancestor != pid; i++)
        ancestor = (pid_t)stat_field(ancestor, STAT_PARENT_FIELD);
    return pid && ancestor == pid && runs_our_program(pid);
}

static char **with_pointers(const char *text, size_t bytes)
{
    size_t count = 1;
    for (size_t i = 0; i < bytes; i++)
        count += !text[i];
    char **entries = calloc(1, (count + 1) * sizeof *entries + bytes + 1);
    char *copy = entries ? memcpy(entries + count + 1, text, bytes) : NULL;
    for (size_t i = 0, at = 0; copy && at < bytes; at += strlen(copy + at) + 1)
        entries[i++] = copy + at;
    return entries;
}

char **sb_environment_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    char **entries = NULL;
    for (size_t capacity = 16 << 10; !entries; capacity *= 4) {
        char *text = malloc(capacity);
        if (!text)
            return NULL;
        size_t bytes = sb_read_small_file(path, text, capacity);
        if (bytes + 1 < capacity)
            entries = with_pointers(text, bytes);
        free(text);
    }
    return entries;
}

const char *sb_variable(char *const *environment, const char *name)
{
    size_t bytes = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, bytes) == 0 && (*environment)[bytes] == '=')
            return (*environment)[bytes + 1] ? *environment + bytes + 1 : NULL;
    return NULL;
}
