"""A line is quoted only from the version of its file that ran."""

import hashlib
import json
import os
import shutil
import sys

import harness
import pytest
import python_scripts
from cli_support import one_stall, stallblame
from synthetic import Frame

PYTHON_SOURCE = (python_scripts.FOLDER / "one_wait.py").read_text()
NATIVE_SOURCE = """int cuInit(unsigned flags);

int main(void)
{
    int result = cuInit(0); // waits
    return result;
}
"""
SECOND_NS = 10**9


def quoted(source, **options):
    """Whether the line that waits is quoted. No format may have another version's line."""
    text, html = (
        stallblame("report", "--all", "--format", form, source, **options).stdout
        for form in ("text", "html")
    )
    assert "edited" not in text + html
    assert ("waits" in text) == ("# waits" in html or "// waits" in html.replace("\\/", "/"))
    # A library's lines are quoted too, from its own files.
    lines = [line.partition(" | ")[2] for line in text.splitlines() if " | " in line]
    assert ("waits" in text) == any(line in PYTHON_SOURCE + NATIVE_SOURCE for line in lines)
    return "waits" in text


def edit(path):
    """Keeps the size and every line's place."""
    path.write_text(path.read_text().replace(" waits", "edited"))


def run_python(folder, script, **settings):
    """Makes no report, so that nothing is proved yet."""
    settings |= python_scripts.VARIABLES | {"STALLBLAME_OUTPUT": folder, "STALLBLAME_REPORT": 0}
    env = harness.environment(**settings)
    done = harness.execute(harness.EXEC_WRAPPER, sys.executable, script, env=env)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def script(tmp_path):
    (tmp_path / "app").mkdir()
    (path := tmp_path / "app/train.py").write_text(PYTHON_SOURCE)
    return path


def test_python_is_quoted_whenever_its_text_is_the_same(tmp_path, script):
    recording = run_python(tmp_path / "rec", script)
    assert quoted(recording)
    result = harness.report(recording)
    digest = {"file": str(script), "md5": hashlib.md5(script.read_bytes()).hexdigest()}
    assert digest in result["sources"]
    (saved := tmp_path / "saved.json").write_text(json.dumps(result))
    edit(script)
    assert not quoted(recording)
    assert not quoted(saved)
    script.write_text(PYTHON_SOURCE)
    assert quoted(recording)
    assert quoted(saved)


def test_an_edit_before_the_first_report_shows_though_its_time_is_put_back(tmp_path, script):
    before = script.stat()
    recording = run_python(tmp_path / "rec", script)
    edit(script)
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not quoted(recording)


def test_an_edit_while_the_program_runs_shows(tmp_path, script):
    (driver := script.with_name("driver.py")).write_text(
        "import pathlib\n"
        f"path = pathlib.Path({str(script)!r})\n"
        "code = compile(text := path.read_text(), path, 'exec')\n"
        "path.write_text(text.replace(' waits', 'edited'))\n"
        "exec(code)\n"
    )
    assert not quoted(run_python(tmp_path / "rec", driver))


def recorded_at(folder, file, **identity):
    line = harness.line_of(python_scripts.FOLDER / "one_wait.py", "# waits")
    site = Frame(str(file), line)
    return one_stall(site=site, launch_site=site, **identity).write(folder)


def test_a_moved_checkout_is_quoted_but_not_a_namesake(tmp_path, script):
    recording = recorded_at(tmp_path / "rec", script)
    assert quoted(recording)
    moved = script.parent.rename(tmp_path / "moved")
    assert quoted(recording, cwd=moved)
    edit(moved / script.name)
    assert not quoted(recording, cwd=moved)


def test_processes_that_ran_different_versions_get_neither(tmp_path, script):
    assert quoted(recorded_at(tmp_path / "rec", script))
    script.write_text(PYTHON_SOURCE + "# more\n")
    assert not quoted(recorded_at(tmp_path / "rec", script, pid=101))


def test_the_first_releases_recording_needs_a_file_older_than_its_run(tmp_path, script):
    def unstamped(name, host, started_after_ns):
        script.unlink()
        process = one_stall(site=Frame(str(script), 8), launch_site=None, host=host)
        process.start_unix_ns = tmp_path.stat().st_ctime_ns + started_after_ns
        process.write(tmp_path / name)
        script.write_text(PYTHON_SOURCE)
        return tmp_path / name

    here = os.uname().nodename
    assert quoted(unstamped("later", here, 1000 * SECOND_NS))
    assert not quoted(unstamped("earlier", here, -1000 * SECOND_NS))
    assert not quoted(unstamped("elsewhere", "another-host", 1000 * SECOND_NS))


def test_a_secret_in_a_quoted_line_is_hidden(tmp_path, script):
    script.write_text(PYTHON_SOURCE.replace("fetch()", 'fetch(token="plum7")'))
    text = stallblame("report", recorded_at(tmp_path / "rec", script)).stdout
    assert '| gpulib.fetch(token="REDACTED")' in text


class Native:
    """A C program, built from a file that is a minute old."""

    def __init__(self, folder, compiler):
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        self.source, self.program = folder / "main.c", folder / "program"
        self.source.write_text(NATIVE_SOURCE)
        self.age(-60)
        flags = ["-gdwarf-5", "-Wl,--build-id", f"-L{harness.SIMULATOR}", "-l:libcuda.so.1"]
        done = harness.execute(compiler, self.source, *flags, "-o", self.program)
        assert done.returncode == 0, done.stderr

    def age(self, seconds):
        when_ns = self.source.stat().st_mtime_ns + seconds * SECOND_NS
        os.utime(self.source, ns=(when_ns, when_ns))

    def record(self, name="rec"):
        return harness.record(self.program.with_name(name), self.program).folder


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_native_source_is_not_quoted_once_edited(tmp_path, compiler):
    native = Native(tmp_path, compiler)
    recording = native.record()
    assert quoted(recording)
    edit(native.source)
    assert not quoted(recording)
    assert not quoted(native.record("not_rebuilt"))
    native.source.write_text(NATIVE_SOURCE)
    native.program.unlink()
    assert quoted(recording)


def test_a_stale_program_with_a_new_time_is_known_by_its_declarations(tmp_path):
    native = Native(tmp_path, "gcc")
    native.source.write_text("// edited\n" + NATIVE_SOURCE)
    native.age(-60)
    native.program = native.program.with_name(shutil.copy(native.program, tmp_path / "copy").name)
    assert not quoted(native.record())


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_digest_in_the_program_outweighs_times(tmp_path, compiler):
    native = Native(tmp_path, compiler)
    if compiler == "gcc":
        listing = harness.execute("md5sum", "main.c", cwd=tmp_path).stdout
        (tmp_path / "digests").write_text(listing)
        section = "--add-section", ".source_md5=digests"
        assert harness.execute("objcopy", *section, native.program, cwd=tmp_path).returncode == 0
    native.age(120)
    assert quoted(native.record())
    edit(native.source)
    native.age(-120)
    os.utime(native.program)
    assert not quoted(native.record("stale"))
