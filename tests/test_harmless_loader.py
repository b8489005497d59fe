"""The shim sees calls however they are found, and the dynamic loader behaves as without it."""

import re
import shutil
import sys

import harness
import pytest
from harmless import LOADER, QUICK, calls, library, notes, preloaded, succeed, trial, waited_ms

MAX_THREAD_LOCAL_BYTES = 1024

PLAIN_PROGRAMS = {
    "sh": ["sh", "-c", "echo $((6 * 7)) | cat; ls /proc/self/fd /proc/self/task | wc -l; exit 3"],
    "bash": [
        "bash",
        "-c",
        "trap 'echo caught' USR1; kill -USR1 $$; grep ^Sig[BIC] /proc/self/status",
    ],
    "cc": ["sh", "-c", "echo 'int main(){return 5;}' | cc -xc - -o p && ./p; echo $?; rm p"],
    "git": ["sh", "-c", "git init -q r && echo a | git -C r hash-object -w --stdin; rm -rf r"],
    "python": [
        sys.executable,
        "-Bc",
        "import ctypes, ssl; print(hasattr(ctypes.CDLL(None), 'cuInit'))",
    ],
}


def same_output(folder, *words):
    plain = succeed(LOADER, *words, env=harness.environment(**QUICK))
    under = succeed(LOADER, *words, env=preloaded(folder))
    assert (under.stdout, under.stderr) == (plain.stdout, plain.stderr)
    return under.stdout


def build_sanitized(folder, sanitizer, source):
    program = folder / "program"
    flags = "-w", f"-fsanitize={sanitizer}", f"-L{harness.SIMULATOR}", "-l:libcuda.so.1", "-pthread"
    build = "cc", "-xc", "-", *flags, "-o", program
    if not shutil.which("cc") or harness.execute(*build, input=source).returncode:
        pytest.skip(f"needs a compiler with -fsanitize={sanitizer}")
    return program


def test_every_way_of_finding_a_call_is_seen(tmp_path):
    same_output(tmp_path, "routes")
    result = harness.report(tmp_path)
    assert (calls(result, "cuLaunchKernel"), calls(result, "cuStreamSynchronize")) == (5, 5)
    for route in ("by_handle", "by_resolver", "by_resolved", "per_thread", "by_default_scope"):
        assert waited_ms(result, route) > 50, route
    assert "passed-through" not in notes(result)


def test_the_report_names_calls_that_were_passed_through(tmp_path):
    succeed(LOADER, "unknown_abis", env=preloaded(tmp_path, SIMCUDA_FUTURE_ABI="cuCtxSynchronize"))
    result = harness.report(tmp_path)
    texts = " ".join(note["text"] for note in result["notes"] if note["id"] == "passed-through")
    assert sorted(re.findall(r"\bcu[A-Z]\w+", texts)) == ["cuCtxSynchronize", "cuMemcpyDtoH"]
    assert calls(result, "cuInit") == 1, "a later version with the same ABI is still hooked"


@pytest.mark.parametrize("driver_file", ["libcuda.so.1", library("old_driver")], ids=["new", "old"])
def test_lookups_find_nothing_new_and_leave_errno_and_dlerror(driver_file, tmp_path):
    assert same_output(tmp_path / "recording", "probes", driver_file).startswith("cuInit 0")
    assert not list(tmp_path.iterdir())


def test_the_driver_may_be_closed_and_opened_again(tmp_path):
    same_output(tmp_path, "closed_driver", library("old_driver"))
    assert calls(harness.report(tmp_path), "cuInit") == 3


def test_rtld_next_and_rtld_default_count_from_the_caller(tmp_path):
    assert same_output(tmp_path, "local_plugin", library("interposer")) == "100\n"


@pytest.mark.parametrize("scope", ["local_plugin", "global_plugin"])
@pytest.mark.parametrize("plugin", ["lazy_stub", "linked"])
def test_a_library_reaches_the_driver_by_its_own_stub_or_by_linking(plugin, scope, tmp_path):
    assert same_output(tmp_path, scope, library(plugin)) == "100\n"
    assert calls(harness.report(tmp_path), "cuInit") == 1


@pytest.mark.unsanitized
def test_a_deeply_bound_library_works_unseen_and_run_says_so(tmp_path):
    words = "run", "-o", tmp_path / "recording", "--", LOADER, "deep_plugin", library("linked")
    done = succeed(harness.STALLBLAME, *words, env=harness.environment())
    assert done.stdout == "100\n"
    assert "DEEPBIND" in done.stderr


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.unsanitized
def test_exceptions_work_in_a_library_that_a_c_host_loads_later(tmp_path):
    source, plugin = harness.SOURCE / "tests/harmless/plugins/throws.cpp", tmp_path / "throws.so"
    succeed("c++", "-shared", "-fPIC", source, "-o", plugin, env=None)
    assert same_output(tmp_path, "plugin_after_cuda", plugin) == "100\n"


@pytest.mark.parametrize("name", PLAIN_PROGRAMS)
@pytest.mark.unsanitized
def test_a_program_without_cuda_behaves_the_same_and_leaves_no_file(name, tmp_path):
    if name != "python" and not shutil.which(name):
        pytest.skip(f"needs {name}")
    environments = harness.environment(), harness.environment(LD_PRELOAD=harness.SHIM)
    plain, under = (
        harness.execute(*PLAIN_PROGRAMS[name], env=e, cwd=tmp_path) for e in environments
    )
    assert plain.stdout
    assert (under.returncode, under.stdout, under.stderr) == (
        plain.returncode,
        plain.stdout,
        plain.stderr,
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.unsanitized
def test_asan_still_finds_a_programs_bug(tmp_path):
    source = "int cuInit(int); int main(int n) { char a[2] = {0}; return cuInit(0) + a[n + 1]; }"
    program = build_sanitized(tmp_path, "address", source)
    run = harness.record(tmp_path / "recording", program, exit_code=1)
    assert "stack-buffer-overflow" in run.text
    assert calls(run.json, "cuInit") == 1


@pytest.mark.unsanitized
def test_a_tsan_programs_threads_end_as_without_the_shim(tmp_path):
    source = """#include <pthread.h>
        int cuInit(int);
        void *work(void *unused) { cuInit(0); return unused; }
        int main() { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }"""
    program = build_sanitized(tmp_path, "thread", source)
    if harness.execute(program).returncode:
        pytest.skip("TSan does not start on this kernel")
    assert calls(harness.record(tmp_path / "recording", program).json, "cuInit") == 1


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_the_shim_needs_only_libc_and_little_thread_local_space():
    text = succeed("readelf", "-Wdl", harness.SHIM, env=None).stdout
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", text))
    assert needed <= {"c", "dl", "pthread", "ld"}
    (size,) = re.findall(r"^\s*TLS(?:\s+\S+){4}\s+(\S+)", text, flags=re.M)
    assert int(size, 16) <= MAX_THREAD_LOCAL_BYTES


@pytest.mark.unsanitized
def test_code_that_is_loaded_where_other_code_was_is_unwound_afresh(tmp_path):
    same_output(tmp_path, "replaced_plugin", library("huge_frame"), library("big_frame"))
    stalls = [stall for stall in harness.report(tmp_path)["stalls"] if stall["call"] == "cuInit"]
    assert sum(stall["count"] for stall in stalls) == 2
    assert {stall["site"]["function"] for stall in stalls} == {"plugin"}


@pytest.mark.parametrize("settings", [{}, {"QUOTA_EAGER": 1}], ids=["lazy", "eager"])
def test_another_preloads_hook_stays_in_the_chain(tmp_path, settings):
    result = trial(tmp_path, "quota", after=[library("quota")], **settings)
    sites = [stall["site"] for stall in result["stalls"] if stall["call"] == "cuMemAlloc"]
    assert {"allocate", "trial_quota"} & {site["function"] for site in sites}
