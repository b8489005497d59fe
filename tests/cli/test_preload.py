"""The three ways in: `run`, a bare preload and the wrapper, from the build tree and installed."""

import os
import shutil
import socket

import harness
import pytest
from cli_program import COMMAND, VERDICT
from cli_support import assert_refused, one_stall, stallblame, started
from harness import EXEC_WRAPPER, SHIM, STALLBLAME


@pytest.fixture(params=["run", "wrapper"])
def launcher(request, tmp_path):
    return [STALLBLAME, "run", "-o", tmp_path] if request.param == "run" else [EXEC_WRAPPER]


def preloaded(folder, **extra):
    return harness.environment(LD_PRELOAD=SHIM, STALLBLAME_OUTPUT=folder, **extra)


def environment_under(launcher, **extra):
    output = harness.execute(*launcher, "env", "-0", env=harness.environment(**extra)).stdout
    return dict(item.split("=", 1) for item in output.split("\0") if item)


@pytest.mark.unsanitized
def test_adds_to_the_users_settings(launcher):
    own = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verbosity=0", "folder": "kept"}
    seen = environment_under(launcher, NVTX_INJECTION64_PATH="/other.so", **own)
    assert seen["LD_PRELOAD"] == f"libm.so.6:{SHIM}"
    assert seen["ASAN_OPTIONS"] == "verify_asan_link_order=0:verbosity=0"
    assert (seen["NVTX_INJECTION64_PATH"], seen["folder"]) == ("/other.so", "kept")
    assert environment_under(launcher)["NVTX_INJECTION64_PATH"] == str(SHIM)


def test_an_asan_program_starts(launcher, tmp_path):
    build = ["cc", "-fsanitize=address", "-xc", "-", "-o", program := tmp_path / "asan"]
    if not shutil.which("cc") or harness.execute(*build, input="int main(){return 9;}").returncode:
        pytest.skip("needs a compiler with ASan")
    assert harness.execute(*launcher, program).returncode == 9


def test_wrapper_becomes_the_program():
    with started(EXEC_WRAPPER, "--", "sh", "-c", 'echo $$ "$1"; exit 4', "-", "a  b") as process:
        assert process.communicate(timeout=60) == (f"{process.pid} a  b\n", "")
        assert process.returncode == 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [([], "no program"), (["no-such-program"], "no such command"), (["-o"], "unknown option")],
)
def test_wrapper_refuses(words, cause):
    assert_refused(harness.execute(EXEC_WRAPPER, *words), cause)


def test_bare_preload_reports_at_exit(tmp_path):
    env = harness.environment(LD_PRELOAD=SHIM)
    done = harness.execute(*COMMAND, "stall", "exit=3", env=env, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, "")
    assert VERDICT in done.stderr.splitlines()[0]
    (folder,) = tmp_path.iterdir()
    assert (folder / "report.txt").read_text() == done.stderr


def test_the_last_process_speaks_for_all(tmp_path):
    with started(*COMMAND, "stall", "ready", "pause", env=preloaded(tmp_path)) as last:
        assert last.stdout.readline() == "ready\n"
        assert harness.execute(*COMMAND, "stall", env=preloaded(tmp_path)).stderr == ""
        assert "Summed over 2 processes" in last.communicate("\n", timeout=60)[1]


def test_processes_that_end_together_speak_once(tmp_path):
    for pid in 100, 200:
        one_stall(host=socket.gethostname(), pid=pid).write(tmp_path)
    assert "kernel slow" in stallblame("at-exit", tmp_path, 100).stderr
    assert stallblame("at-exit", tmp_path, 200).stderr == ""


def test_a_pid_on_another_host_is_not_ours(tmp_path):
    one_stall(host=f"{socket.gethostname()}-{os.getpid()}", pid=os.getpid()).write(tmp_path, None)
    one_stall(host=socket.gethostname(), pid=100).write(tmp_path)
    assert "kernel slow" in stallblame("at-exit", tmp_path, 100).stderr


def test_rank_0_does_not_wait_for_a_stuck_rank(tmp_path):
    def rank(number):
        return preloaded(tmp_path, RANK=number, WORLD_SIZE=2)

    with started(*COMMAND, "stall", "ready", "pause", env=rank(1)) as stuck:
        assert stuck.stdout.readline() == "ready\n"
        report = harness.execute(*COMMAND, "stall", env=rank(0)).stderr
        assert "Summed over 2 ranks" in report
        assert report.endswith(f"stallblame report {tmp_path}\n")
        assert stuck.communicate("\n", timeout=60)[1] == ""


def copy_the_build(prefix):
    for folder, file in (
        ("bin", harness.STALLBLAME),
        ("bin", harness.EXEC_WRAPPER),
        ("lib", harness.SHIM),
    ):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, prefix / folder)


def install_with_a_deep_libdir(prefix):
    if not (shutil.which("meson") and (harness.BUILD / "build.ninja").exists()):
        pytest.skip("needs a build tree")
    build = prefix.with_name("build")
    options = [f"--prefix={prefix}", "--libdir=lib/odd-arch", "-Dtests=false", "-Doptimization=0"]
    for words in ["setup", build, harness.SOURCE, *options], ["install", "-C", build]:
        done = harness.execute("meson", *words, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
    shutil.rmtree(build)


@pytest.fixture(
    scope="module",
    params=[copy_the_build, pytest.param(install_with_a_deep_libdir, marks=pytest.mark.slow)],
)
def installed(request, tmp_path_factory):
    """Installed, then moved to a path that LD_PRELOAD cannot hold."""
    top = tmp_path_factory.mktemp("install")
    request.param(top / "first")
    return (top / "first").rename(top / "moved: here")


@pytest.mark.parametrize("words", [["stallblame", "run"], ["stallblame-exec"]], ids=" ".join)
def test_installed_and_moved(installed, tmp_path, words):
    (link := tmp_path / "link").symlink_to(installed / "bin" / words[0])
    env = harness.environment(TMPDIR=tmp_path)
    done = harness.execute(link, *words[1:], *COMMAND, "stall", env=env, cwd=tmp_path)
    assert done.returncode == 0
    assert VERDICT in done.stderr.splitlines()[0]


def test_installed_bare_preload(installed, tmp_path):
    (shim,) = installed.rglob("libstallblame.so")
    (link := tmp_path / "shim.so").symlink_to(shim)
    done = harness.execute(
        *COMMAND, "stall", env=harness.environment(LD_PRELOAD=link), cwd=tmp_path
    )
    assert VERDICT in done.stderr.splitlines()[0]


def test_no_link_in_a_folder_that_others_can_write(installed, tmp_path):
    (links := tmp_path / f"stallblame-links-{os.geteuid()}").mkdir()
    links.chmod(0o777)
    env = harness.environment(TMPDIR=tmp_path)
    done = harness.execute(installed / "bin/stallblame", "run", "true", env=env, cwd=tmp_path)
    assert_refused(done, "not a private folder")


def test_says_when_the_shim_is_missing(installed, tmp_path):
    shutil.copytree(installed / "bin", tmp_path / "bin")
    for words in ["bin/stallblame", "run"], ["bin/stallblame-exec"]:
        assert_refused(harness.execute(*words, "true", cwd=tmp_path), "libstallblame.so")
