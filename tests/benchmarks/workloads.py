#!/usr/bin/env python3
"""Prints what stallblame says of five real workloads, and what its top fix saves on this GPU."""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
from profilers import RunError
from savings_programs import run

PROGRAMS = Path(__file__).with_name("workload_programs")
# Only the first is recorded, since a saving is what the fix gains with no profiler.
FORMS = ("slow", "native", "fixed")
MOST_UNKNOWN = 0.05
SAVING_TOLERANCE = 0.20
STAGE_TIMEOUT_S = 90

Report = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    name: str
    label: str
    script: str
    needs: str
    fix: str
    rules: tuple[str, ...]  # those that may advise this fix


WORKLOADS = (
    Workload(
        "timm", "ResNet-50 from timm, fed by JPEG files", "timm_jpeg.py",
        "timm PIL", "`num_workers=12`", ("input-bound",),
    ),
    Workload(
        "trainer", "Hugging Face Trainer, tokenizing as it reads", "hf_trainer.py",
        "transformers accelerate", "`dataloader_num_workers=8`", ("input-bound",),
    ),
    Workload(
        "generate", "`generate()` with a small Llama", "hf_generate.py",
        "transformers triton", "a static cache", ("launch-bound", "host-bound"),
    ),
    Workload(
        "compile", "`torch.compile` with changing shapes", "changing_shapes.py",
        "torch triton", "`dynamic=True`", ("recompile",),
    ),
    Workload(
        "flax", "Flax, with the optimizer outside `jit`", "flax_loop.py",
        "flax optax", "`jax.jit` around the update", ("launch-bound", "host-bound"),
    ),
)  # fmt: skip


def stages_in(log: Path) -> dict[str, int]:
    """When the program reached each stage, in nanoseconds since it started."""
    found = re.findall(r"(?m)^stage (\w+) (\d+)\n", log.read_text(errors="replace"))
    return {stage: int(ns) for stage, ns in found}


class Player:
    """One form of a workload, which uses the GPU only when it is told to."""

    def __init__(self, workload: Workload, form: str, folder: Path, scratch: Path, tiny: bool):
        self.name = f"{workload.name}-{form}"
        self.form = form
        self.log = folder / f"{self.name}.log"
        env = harness.environment(
            "gpu",
            # Each compiles for itself, and from nothing.
            TORCHINDUCTOR_CACHE_DIR=scratch / self.name / "torchinductor_cache",
            TRITON_CACHE_DIR=scratch / self.name / "triton_cache",
            TORCHINDUCTOR_COMPILE_THREADS=1,
            XLA_PYTHON_CLIENT_PREALLOCATE="false",
            HF_HUB_OFFLINE=1,
            TOKENIZERS_PARALLELISM="false",
            OMP_NUM_THREADS=1,
        )
        record = [harness.STALLBLAME, "run", "-o", folder / self.name, "--"] * (form == "slow")
        program = [sys.executable, PROGRAMS / workload.script, form, "--turns", *["--tiny"] * tiny]
        with self.log.open("wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in (*record, *program)],
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                start_new_session=True,
            )

    def go(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"go\n")

    def wait_until(self, has_happened: Callable[[], bool]) -> None:
        """A program that fails or takes too long is given up, and the others go on."""
        deadline = time.monotonic() + STAGE_TIMEOUT_S
        while self.process.poll() is None and not has_happened():
            if time.monotonic() > deadline:
                self.kill()
            time.sleep(0.02)

    def wait_for(self, stage: str) -> None:
        self.wait_until(lambda: stage in stages_in(self.log))

    def wait_for_exit(self) -> None:
        """Until its context is gone. Its report is written while the next has its turn."""
        pid = re.search(r"(?m)^pid (\d+)$", self.log.read_text(errors="replace"))
        self.wait_until(lambda: not pid or not Path("/proc", pid[1]).exists())

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def take_turns(players: list[Player]) -> None:
    """No other process has a context while a slow form runs, and none computes meanwhile."""
    started = time.monotonic()

    def say(what: str) -> None:
        print(f"{time.monotonic() - started:5.1f} s: {what}", file=sys.stderr, flush=True)

    slow = [player for player in players if player.form == "slow"]
    unrecorded = [player for player in players if player.form != "slow"]
    for player in players:
        player.wait_for("ready")
    say("all have imported")
    for player in slow:
        player.go()
        player.wait_for_exit()
        say(f"{player.name} has run")
    for player in unrecorded:
        player.go()
    for player in unrecorded:
        player.wait_for("warm")
    say("the other forms have warmed up")
    for player in unrecorded:
        player.go()
        player.wait_for("end")
    for player in players:
        player.wait_until(lambda: False)
    say("the other forms have run")


def measure(workloads: list[Workload], folder: Path, tiny: bool) -> None:
    """Leaves a recording of each form, and a log that holds its stages or what went wrong."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as cleanup:
        players = []
        for workload in workloads:
            if missing := [n for n in workload.needs.split() if not importlib.util.find_spec(n)]:
                (folder / f"{workload.name}-slow.log").write_text(f"{missing[0]} is missing\n")
                continue
            for form in FORMS:
                players.append(Player(workload, form, folder, Path(scratch), tiny))
                cleanup.callback(players[-1].kill)
        take_turns(players)


def finished_stages(log: Path) -> dict[str, int]:
    stages = stages_in(log)
    if "end" not in stages:
        raise RunError(f"{log.name} ends with:\n{log.read_text(errors='replace')[-1500:]}")
    return stages


def report_of(recording: Path, from_ns: int, to_ns: int) -> Report:
    window = ["--from", f"{from_ns // 1000}us", "--to", f"{to_ns // 1000}us"]
    return json.loads(run(harness.STALLBLAME, "report", "--format", "json", *window, recording))


def unknown_share(report: Report) -> float:
    """Of the time after start-up. Idle time that no line accounts for is unknown too."""
    accounts = [process.get("account") for process in report["processes"]]
    if not accounts or not all(accounts):
        return 1.0
    idle_ns = sum(account["gpu_idle_ns"] for account in accounts)
    busy_ns = sum(account["gpu_busy_ns"] for account in accounts)
    causes = [cause for line in report["idle_by_line"] or [] for cause in line["causes"]]
    known_ns = sum(cause["ns"] for cause in causes if cause["kind"] != "unknown")
    stalls = [stall for stall in report["stalls"] if not stall["background"]]
    unexplained_ns = harness.cause_ns(stalls, "unexplained")
    return (max(idle_ns - known_ns, 0) + unexplained_ns) / max(idle_ns + busy_ns, 1)


def first_sentence(report: Report) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", report["verdict"]["text"])[0]


def cells_of(workload: Workload, folder: Path) -> tuple[list[str], str]:
    """The row, which is about the timed steps, and the verdict with their warm-up included."""
    slow = finished_stages(folder / f"{workload.name}-slow.log")
    recording = folder / f"{workload.name}-slow"
    whole = report_of(recording, slow["turn"], slow["end"])
    timed = report_of(recording, slow["begin"], slow["end"])
    slow_ns = slow["end"] - slow["begin"]
    unknown = max(unknown_share(whole), unknown_share(timed))
    advice = [each for each in timed["findings"] if each["saving_ns"] and not each["innocent"]]
    top = advice[0] if advice else None
    cells = [first_sentence(timed), f"{unknown:.1%}", f"{slow_ns / 1e9:.2f}"]
    cells += [f"`{top['rule']}`", f"{top['saving_ns'] / 1e9:.2f}"] if top else ["none", ""]
    try:
        native, fixed = (finished_stages(folder / f"{workload.name}-{f}.log") for f in FORMS[1:])
    except RunError as error:
        print(f"workloads.py: {error}", file=sys.stderr)
        return [*cells, workload.fix, "", "", "failed"], first_sentence(whole)
    # Recording speeds nothing up, so a slower run without it only shows the host's own variation.
    unfixed_ns = min(native["end"] - native["begin"], slow_ns)
    measured_ns = unfixed_ns - (fixed["end"] - fixed["begin"])
    cells += [workload.fix, f"{measured_ns / 1e9:.2f}"]
    if not top or measured_ns <= 0:
        return [*cells, "", "miss"], first_sentence(whole)
    error_share = top["saving_ns"] / measured_ns - 1
    is_right = top["rule"] in workload.rules and abs(error_share) <= SAVING_TOLERANCE
    result = "pass" if is_right and unknown < MOST_UNKNOWN else "miss"
    return [*cells, f"{error_share:+.0%}", result], first_sentence(whole)


def print_table(workloads: list[Workload], folder: Path) -> bool:
    """Returns whether every row passed."""
    heads = ["first sentence", "unknown", "recorded, s", "top finding", "predicted, s"]
    heads += ["fix", "measured, s", "error", "result"]

    def outcome_of(workload: Workload) -> tuple[list[str], str]:
        try:
            return cells_of(workload, folder)
        except (OSError, RunError) as error:
            print(f"workloads.py: {workload.name}: {error}", file=sys.stderr)
            return [""] * (len(heads) - 1) + ["failed"], ""

    with ThreadPoolExecutor() as pool:
        outcomes = dict(zip(workloads, pool.map(outcome_of, workloads), strict=True))
    print("| workload |", " | ".join(heads), "|")
    print("|---" * (len(heads) + 1) + "|")
    for workload, (cells, _) in outcomes.items():
        print("|", " | ".join([workload.label, *cells]), "|")
    print("\nWith start-up and warm-up:")
    for workload, (_, verdict) in outcomes.items():
        print(f"- {workload.name}: {verdict}")
    return all(cells[-1] == "pass" for cells, _ in outcomes.values())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=[each.name for each in WORKLOADS], help="just these")
    add("--tiny", action="store_true", help="only try the programs, on the CPU")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--keep", type=Path, metavar="DIR", help="keep the recordings and timings in a new folder")
    add("--from", type=Path, metavar="DIR", dest="kept", help="report again from a kept folder")
    options = parser.parse_args()
    if options.kept and not options.kept.is_dir():
        parser.error(f"{options.kept} is not a folder")
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        parser.error(f"{options.keep} is not empty")
    if not options.kept and not options.tiny and not harness.has_gpu():
        parser.error("no GPU was found")
    return options


def main() -> int:
    options = parse_options()
    workloads = [each for each in WORKLOADS if not options.only or each.name in options.only]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.kept or options.keep or Path(scratch)
        if not options.kept:
            folder.mkdir(parents=True, exist_ok=True)
            measure(workloads, folder, options.tiny)
        if options.tiny:
            for log in sorted(folder.glob("*.log")):
                finished_stages(log)
            return 0
        return 0 if print_table(workloads, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
