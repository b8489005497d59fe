/* The checks of a program's file: whether the preload reaches it, and what a report can show. */
#include "cli/doctor/checkup.h"
#include "support/files/paths.h"
#include "support/files/regular_file.h"
#include "support/memory.h"
#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4
#define FIRST_LINE_BYTES 256

/* The loader's path, which a static program lacks. */
static const char *loader_of(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        size_t bytes = 0;
        const char *text = (const char *)sb_elf_bytes_at(elf, segment.p_vaddr, &bytes);
        if (segment.p_type == PT_INTERP)
            return text && memchr(text, '\0', bytes) ? text : "";
    }
    return NULL;
}

static bool has_our_architecture(Elf *elf)
{
    Elf *own = sb_elf_open("/proc/self/exe");
    GElf_Ehdr ours;
    GElf_Ehdr theirs;
    bool same = !gelf_getehdr(own, &ours) ||
                (gelf_getehdr(elf, &theirs) && ours.e_machine == theirs.e_machine &&
                 gelf_getclass(own) == gelf_getclass(elf));
    elf_end(own);
    return same;
}

/* The loader ignores LD_PRELOAD for a program that gains privileges as it starts. */
static const char *privilege_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is setgid";
    bool is_capable = getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0;
    return is_capable ? "has file capabilities" : NULL;
}

static bool check_reach(struct sb_checkup *checkup, const char *path, Elf *elf)
{
    unsigned failures = checkup->failures;
    const char *loader = loader_of(elf);
    const char *privilege = privilege_of(path);
    if (!has_our_architecture(elf))
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program",
                    "Use a stallblame that was built for the program's architecture.",
                    "%s is for another architecture", path);
    else if (!loader)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program",
                    "Link it without -static. If it only starts the CUDA program, check that one.",
                    "%s is linked statically, so nothing can be preloaded", path);
    else if (strstr(loader, "ld-musl"))
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program", "Build it against glibc.",
                    "%s uses musl, which cannot load the library", path);
    else if (privilege)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program", "Record a plain copy of the file.",
                    "%s %s, so the loader ignores preloads", path, privilege);
    else
        sb_diagnose(checkup, SB_HEALTH_OK, "program", NULL, "%s takes preloads", path);
    return checkup->failures == failures;
}

static bool section_holds(Elf *elf, const char *name, const char *text)
{
    Elf_Data *data = elf_rawdata(sb_elf_section(elf, name), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static void check_cuda(struct sb_checkup *checkup, Elf *elf)
{
    const char *sign = sb_elf_section(elf, ".nv_fatbin")             ? "it holds GPU code"
                       : section_holds(elf, ".dynstr", "libcuda")    ? "it links CUDA"
                       : section_holds(elf, ".rodata", "libcuda.so") ? "it can load the driver"
                                                                     : NULL;
    if (sign)
        sb_diagnose(checkup, SB_HEALTH_OK, "CUDA", NULL, "%s", sign);
    else
        sb_diagnose(checkup, SB_HEALTH_WARNING, "CUDA",
                    "That is no matter if one of its libraries or children uses CUDA.",
                    "the file itself shows no sign of CUDA");
}

static bool has_lines(Elf *elf)
{
    return sb_elf_section(elf, ".debug_line") || sb_elf_section(elf, ".zdebug_line");
}

static void check_lines(struct sb_checkup *checkup, const char *path, Elf *elf)
{
    const void *build_id = NULL;
    ssize_t bytes = dwelf_elf_gnu_build_id(elf, &build_id);
    char *real_path = realpath(path, NULL);
    Elf *separate = sb_elf_open_debug_file(elf, real_path ? real_path : path, build_id,
                                           bytes > 0 ? (size_t)bytes : 0);
    if (has_lines(elf) || has_lines(separate))
        sb_diagnose(checkup, SB_HEALTH_OK, "lines", NULL, "it has debug lines%s",
                    has_lines(elf) ? "" : ", in a separate file");
    else
        sb_diagnose(checkup, SB_HEALTH_WARNING, "lines",
                    "Build with -g, which costs no speed, and do not strip it. nvcc's -lineinfo "
                    "covers only device code.",
                    "it has no debug lines, so sites will be %s",
                    sb_elf_section(elf, ".symtab") ? "functions" : "offsets");
    elf_end(separate);
    free(real_path);
}

static void check_binary(struct sb_checkup *checkup, const char *path, Elf *elf, bool runs_script)
{
    if (!check_reach(checkup, path, elf))
        return;
    if (strncmp(basename(path), "python", strlen("python")) == 0) {
        sb_diagnose(checkup, SB_HEALTH_OK, "lines", NULL, "they come from Python's frames");
    } else if (runs_script) {
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "lines", "Check the program that it starts.",
                    "a script is not read");
    } else {
        check_cuda(checkup, elf);
        check_lines(checkup, path, elf);
    }
}

/* What runs a file that is no binary: the word after "#!", or after "#!/usr/bin/env". */
static char *interpreter_named_by(int descriptor)
{
    char line[FIRST_LINE_BYTES] = "";
    if (read(descriptor, line, sizeof line - 1) < 2 || strncmp(line, "#!", 2) != 0)
        return sb_duplicate("/bin/sh");
    line[strcspn(line, "\n")] = '\0';
    char *rest = NULL;
    char *word = strtok_r(line + 2, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0) {
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && (word[0] == '-' || strchr(word, '=')));
    }
    return sb_duplicate(word ? word : "/bin/sh");
}

/* Returns the interpreter to check next, if the file is a script. The caller frees it. */
static char *check_file(struct sb_checkup *checkup, const char *path, bool runs_script)
{
    int descriptor = sb_open_regular_file(path);
    if (descriptor < 0) {
        sb_diagnose(checkup, descriptor == -EACCES ? SB_HEALTH_WARNING : SB_HEALTH_FAILURE,
                    "program", "Name an executable file that you may read.", "cannot read %s: %s",
                    path, descriptor == -EINVAL ? "it is no regular file" : strerror(-descriptor));
        return NULL;
    }
    Elf *elf = sb_elf_open(path);
    char *interpreter = NULL;
    if (access(path, X_OK) < 0) {
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program",
                    "Give it the permission with chmod +x, or name its interpreter.",
                    "%s is not executable", path);
    } else if (elf) {
        check_binary(checkup, path, elf, runs_script);
    } else {
        char *name = interpreter_named_by(descriptor);
        interpreter = sb_find_program(name);
        sb_diagnose(checkup, interpreter ? SB_HEALTH_OK : SB_HEALTH_FAILURE, "program",
                    interpreter ? NULL : "Install that, or correct the script's first line.",
                    "%s is a script for %s%s", path, name, interpreter ? "" : ", which is missing");
        free(name);
    }
    elf_end(elf);
    close(descriptor);
    return interpreter;
}

void sb_check_program(struct sb_checkup *checkup, const char *path)
{
    char *next = check_file(checkup, path, false);
    for (int depth = 0; next && depth < MAX_INTERPRETERS; depth++) {
        char *interpreter = next;
        next = check_file(checkup, interpreter, true);
        free(interpreter);
    }
    if (next)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "program", "Name a binary in the first line.",
                    "the scripts name each other without end");
    free(next);
}
