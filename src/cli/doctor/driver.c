/* The checks that start the driver: on its own, and then under the shim. */
#include "cli/doctor/checkup.h"
#include "cli/doctor/probe.h"
#include "recording/reader/reader.h"
#include "support/units.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OLDEST_DRIVER 12000
#define RESULT_STUB_LIBRARY 34
#define RESULT_NO_DEVICE 100
#define RESULT_DRIVER_MISMATCH 803

static const char *remedy_for(int result)
{
    switch (result) {
    case RESULT_STUB_LIBRARY:
        return "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.";
    case RESULT_DRIVER_MISMATCH:
        return "The library and the kernel module differ. Reboot after a driver update, or take "
               "the other libcuda.so.1 out of LD_LIBRARY_PATH.";
    case 0:
    case RESULT_NO_DEVICE:
        return getenv("CUDA_VISIBLE_DEVICES")
                   ? "CUDA_VISIBLE_DEVICES is set; make it name a GPU that nvidia-smi lists."
                   : "Run this on a node with a GPU, inside the job or container that was given "
                     "it.";
    default:
        return "See whether nvidia-smi works; no CUDA program can start until this does.";
    }
}

bool sb_check_driver(struct sb_checkup *checkup)
{
    struct sb_probe probe = sb_probe_driver((struct sb_probe_setting){0}, checkup->timeout_ns);
    if (probe.stage == SB_PROBE_NO_DRIVER)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "driver",
                    "Install NVIDIA's driver, or give the container a GPU (docker run --gpus all). "
                    "Reports need no driver.",
                    "%s", probe.driver);
    else if (probe.stage != SB_PROBE_DONE && probe.timed_out)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "driver",
                    "Look for Xid errors in dmesg. If it is only slow, raise --timeout.",
                    "it did not start within %s", sb_duration(checkup->timeout_ns).text);
    else if (probe.stage != SB_PROBE_DONE)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "driver",
                    "See whether nvidia-smi works, and try without LD_PRELOAD.",
                    "a process that tried to start it died");
    if (probe.stage != SB_PROBE_DONE) {
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "GPU", NULL, "needs the driver");
        return false;
    }

    bool is_old = probe.driver_version && probe.driver_version < OLDEST_DRIVER;
    sb_diagnose(checkup, is_old ? SB_HEALTH_WARNING : SB_HEALTH_OK, "driver",
                is_old ? "stallblame is written for CUDA 12.0 and later. Update the driver." : NULL,
                "CUDA %d.%d, from %s", probe.driver_version / 1000,
                probe.driver_version % 1000 / 10, probe.driver);
    if (probe.result)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "GPU", remedy_for(probe.result),
                    "cuInit failed with error %d %s", probe.result, probe.error);
    else if (!probe.gpu_count)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "GPU", remedy_for(0), "none is visible");
    else
        sb_diagnose(checkup, SB_HEALTH_OK, "GPU", NULL, "%d visible; device 0 is %s",
                    probe.gpu_count, probe.gpu);
    return probe.gpu_count > 0;
}

struct trial {
    struct sb_probe probe;
    bool saw_call;
    bool cupti_works;
    char cupti_problem[SB_PROBE_TEXT_BYTES];
};

static void take_note(struct trial *trial, const struct sb_note_record *note, const char *text)
{
    trial->cupti_works |= note->kind == SB_NOTE_CUPTI_ACTIVE;
    if (note->kind == SB_NOTE_CUPTI_UNAVAILABLE && text)
        snprintf(trial->cupti_problem, sizeof trial->cupti_problem, "%s", text);
}

static void read_trial(const struct sb_process_files *files, struct trial *trial)
{
    struct sb_reader *reader = NULL;
    struct sb_error ignored;
    if (sb_reader_open(files, &reader, &ignored) < 0)
        return;
    for (union sb_record record; sb_reader_next(reader, &record, &ignored) > 0;) {
        trial->saw_call |= record.header.type == SB_RECORD_RETURN;
        if (record.header.type == SB_RECORD_NOTE)
            take_note(trial, &record.note,
                      sb_string(sb_reader_definitions(reader), record.note.text_string));
    }
    sb_reader_close(reader);
}

static void empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static struct trial try_recording(struct sb_probe_setting setting, uint64_t timeout_ns)
{
    struct trial trial = {.probe = sb_probe_driver(setting, timeout_ns),
                          .cupti_problem = "it crashed or hung while starting"};
    struct sb_folder listing = {0};
    struct sb_error ignored;
    sb_folder_list(setting.folder, &listing, &ignored);
    SB_EACH (files, listing.processes)
        read_trial(files, &trial);
    sb_folder_free(&listing);
    empty_folder(setting.folder);
    return trial;
}

static bool try_and_tell(struct sb_checkup *checkup, const char *shim, const char *folder,
                         struct trial *trial)
{
    *trial = try_recording((struct sb_probe_setting){shim, folder, true}, checkup->timeout_ns);
    if (trial->probe.stage != SB_PROBE_DONE)
        *trial = try_recording((struct sb_probe_setting){shim, folder, false}, checkup->timeout_ns);
    if (trial->probe.stage != SB_PROBE_DONE)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "recording", "Try without other preloads.",
                    "a trial %s under the preload", trial->probe.timed_out ? "hung" : "died");
    else if (!trial->saw_call)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "recording",
                    "Try without other preloads, and with -o on a local disk.",
                    "a trial's CUDA call was not recorded");
    else
        sb_diagnose(checkup, SB_HEALTH_OK, "recording", NULL, "a trial's CUDA call was recorded");
    return trial->probe.stage == SB_PROBE_DONE && trial->saw_call;
}

void sb_check_recording(struct sb_checkup *checkup, const char *shim, const char *folder)
{
    struct trial trial;
    if (!folder)
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "recording", NULL, "needs what failed above");
    if (!folder || !try_and_tell(checkup, shim, folder, &trial)) {
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "CUPTI", NULL, "needs a trial recording");
        return;
    }
    if (trial.cupti_works)
        sb_diagnose(checkup, SB_HEALTH_OK, "CUPTI", NULL, "%s",
                    *trial.probe.cupti ? trial.probe.cupti : "it starts");
    else
        sb_diagnose(checkup, SB_HEALTH_WARNING, "CUPTI",
                    "Only --cupti needs it, and a program that brings its own, as PyTorch does, "
                    "uses that. Else install the toolkit's and set CUDA_HOME.",
                    "not usable: %s", trial.cupti_problem);
}
