/* The subcommands. Each takes the arguments from its own name on, and returns the exit code. */
#pragma once

int sb_run_command(int argc, char **argv);
int sb_report_command(int argc, char **argv);
int sb_gather_command(int argc, char **argv);
int sb_gather_host_command(int argc, char **argv);
int sb_diff_command(int argc, char **argv);
int sb_check_command(int argc, char **argv);
int sb_top_command(int argc, char **argv);
int sb_doctor_command(int argc, char **argv);
int sb_probe_command(int argc, char **argv);
int sb_at_exit_command(int argc, char **argv);
int sb_retain_command(int argc, char **argv);
int sb_shim_path_command(int argc, char **argv);
