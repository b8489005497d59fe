"""Idle time of each kind is found at its line, by the whole chain from the sampler to the report.

On the simulated driver the machine may be loaded. A thread that waits for a core is then rightly
called descheduled, whatever was planted, and the sampler itself may come late.
"""

import functools
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass

import harness
import pytest
import python_scripts
from cli_support import wait_until

FOLDER = "tests/fixtures/idle"
SOURCES = {"c": f"{FOLDER}/planted.c", "python": f"{FOLDER}/planted.py"}
COMMANDS = {
    "c": [harness.BUILD / FOLDER / "planted"],
    "python": [sys.executable, harness.SOURCE / SOURCES["python"]],
}
SHARED_KINDS = ("compute", "sleep", "io", "lock", "driver", "descheduled")
CASES = [("c", kind) for kind in SHARED_KINDS]
CASES += [("python", kind) for kind in (*SHARED_KINDS, "gil", "gc")]


@dataclass(frozen=True)
class Setting:
    driver: str
    rounds: int
    gap_us: int
    tolerance: float


SETTINGS = [
    pytest.param(Setting("simulator", 3, 60_000, 0.5), id="simulator"),
    pytest.param(Setting("gpu", 6, 40_000, 0.1), id="gpu-long", marks=pytest.mark.gpu),
    pytest.param(Setting("gpu", 60, 4_000, 0.1), id="gpu-short", marks=pytest.mark.gpu),
]


@dataclass
class Planted:
    source: str
    run: harness.Run

    def truth_ns(self, case):
        """The case's time by the wall clock, and on a core."""
        found = re.search(rf"^truth {case} (\d+) (\d+)$", self.run.stdout, re.MULTILINE)
        return int(found[1]), int(found[2])

    def lines(self, case):
        """From `CASE waits` to `CASE resumes`, if there is one. Where a running thread's native
        stack cannot be read, its time goes to the call that ends the gap."""
        first = harness.line_of(self.source, f"{case} waits")
        has_end = f"{case} resumes" in (harness.SOURCE / self.source).read_text()
        last = harness.line_of(self.source, f"{case} resumes") if has_end else first
        return range(first, last + 1)

    def at(self, items, case):
        lines = self.lines(case)
        return [i for i in items if any(harness.is_at(i["site"], self.source, n) for n in lines)]

    def causes(self, case):
        lines = self.at(self.run.json["idle_by_line"], case)
        return [cause for line in lines for cause in line["causes"]]

    def shown(self):
        rows = [self.run.stdout]
        for line in self.run.json["idle_by_line"][:20]:
            site = line["site"] or {}
            causes = {cause["kind"]: cause["ns"] for cause in line["causes"]}
            rows.append(f"{site.get('file')}:{site.get('line')} {causes}")
        return "\n".join(rows)


@pytest.fixture(scope="module", params=SETTINGS)
def setting(request):
    return request.param


@pytest.fixture(scope="module")
def planted(setting, tmp_path_factory):
    """Call it with a language. Each program is recorded once."""

    @functools.cache
    def record(language):
        folder = tmp_path_factory.mktemp(f"planted_{language}_{setting.gap_us}_") / "recording"
        command = [*COMMANDS[language], "gaps", setting.rounds, setting.gap_us]
        run = harness.record(folder, *command, driver=setting.driver, env=python_scripts.VARIABLES)
        return Planted(SOURCES[language], run)

    return record


def ns_of(causes, *kinds):
    return sum(cause["ns"] for cause in causes if not kinds or cause["kind"] in kinds)


@pytest.mark.gpu_quick("gpu-long-*")
@pytest.mark.parametrize(("language", "kind"), CASES)
def test_planted_time_is_found_at_its_line(planted, setting, figure, language, kind):
    program = planted(language)
    wall_ns, cpu_ns = program.truth_ns(kind)
    causes = program.causes(kind)
    assert ns_of(causes) == pytest.approx(wall_ns, rel=setting.tolerance), program.shown()
    if setting.driver == "gpu":
        truth_ns = wall_ns - cpu_ns if kind == "descheduled" else wall_ns
        figure(f"{ns_of(causes, kind) / truth_ns - 1:+.1%} of {truth_ns / harness.MS:.0f} ms")
        assert ns_of(causes, kind) == pytest.approx(truth_ns, rel=0.1), program.shown()
        return
    truth_ns = {"compute": cpu_ns, "gc": cpu_ns, "descheduled": wall_ns - cpu_ns}
    planned_ns = setting.rounds * setting.gap_us * harness.US
    assert ns_of(causes, kind) > truth_ns.get(kind, planned_ns) / 3, program.shown()


@pytest.mark.gpu_quick("gpu-long")
def test_a_wait_for_the_gil_names_the_holders_line(planted, setting):
    program = planted("python")
    line = harness.line_of(program.source, "gil is held")
    causes = [cause for cause in program.causes("gil") if cause["kind"] == "gil"]
    held = [cause for cause in causes if harness.is_at(cause["site"], program.source, line)]
    assert ns_of(held) > (1 - setting.tolerance) * ns_of(causes), program.shown()


@pytest.mark.gpu_quick("gpu-long-*")
@pytest.mark.parametrize("language", SOURCES)
def test_hidden_work_and_a_bystander_are_spared(planted, setting, language):
    program = planted(language)
    wall_ns, _ = program.truth_ns("hidden")
    assert ns_of(program.causes("hidden")) < wall_ns * setting.tolerance / 2, program.shown()
    stalls = program.at(program.run.json["stalls"], "hidden")
    assert sum(stall["total_ns"] for stall in stalls) < wall_ns * setting.tolerance / 2, stalls
    assert program.causes("bystander") == [], program.shown()


@pytest.mark.parametrize("language", SOURCES)
def test_the_account_adds_up_and_the_lines_are_its_idle_time(planted, language):
    result = planted(language).run.json
    (process,) = result["processes"]
    assert sum(process["account"].values()) == process["covered_ns"]
    idle_ns = sum(line["total_ns"] for line in result["idle_by_line"])
    assert idle_ns == process["account"]["gpu_idle_ns"]


@pytest.mark.gpu_quick("*python*")
@pytest.mark.parametrize("language", SOURCES)
def test_a_hang_outside_cuda_is_reported_with_its_line(tmp_path, driver, language):
    source, folder, log = SOURCES[language], tmp_path / "recording", tmp_path / "stderr"
    place = f"{os.path.basename(source)}:{harness.line_of(source, ' hangs')}"
    words = [harness.STALLBLAME, "run", "-o", folder, "--hang-after", "0.5", "--"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            [*words, *COMMANDS[language], "hang"],
            env=harness.environment(driver, **python_scripts.VARIABLES),
            stdin=subprocess.PIPE,
            stderr=stderr,
        ) as run,
    ):
        wait_until(lambda: place in log.read_text())
        os.kill(harness.report(folder)["processes"][0]["pid"], signal.SIGKILL)
        run.wait(60)
    verdict = harness.report(folder)["verdict"]
    assert (verdict["kind"], place in verdict["text"]) == ("hang", True), log.read_text()
