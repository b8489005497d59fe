"""Runs the programs of fixtures/harmless, with and without the shim."""

import harness

BUILT = harness.BUILD / "tests/fixtures/harmless"
TRIAL = BUILT / "trial"
LOADER = BUILT / "loader"
QUICK = {"SIMCUDA_CONTEXT_MS": 0, "SIMCUDA_COSTS": 0}


def library(name):
    return BUILT / f"lib{name}.so"


def preloaded(folder, before=(), after=(), driver="simulator", **extra):
    """The environment of a bare preload that prints no report, between other preloads."""
    preloads = ":".join(map(str, [*before, harness.SHIM, *after]))
    own = {"LD_PRELOAD": preloads, "STALLBLAME_OUTPUT": folder, "STALLBLAME_REPORT": 0}
    return harness.environment(driver, **QUICK | own | extra)


def succeed(*command, env, **options):
    done = harness.execute(*command, env=env, input="", **options)
    assert done.returncode == 0, (done.returncode, done.stdout, done.stderr)
    return done


def trial(folder, *words, **settings):
    """The report of a trial that came to no harm."""
    succeed(TRIAL, *words, env=preloaded(folder, **settings))
    return harness.report(folder)


def notes(result):
    return {note["id"]: note["text"] for note in result["notes"]}


def calls(result, name):
    return sum(stall["count"] for stall in result["stalls"] if stall["call"] == name)


def waited_ms(result, kernel, call=None):
    stalls = [stall for stall in result["stalls"] if call in (None, stall["call"])]
    return harness.cause_ns(stalls, "kernel", kernel) / harness.MS
