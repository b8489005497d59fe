"""The rules and the verdict about what the GPU waited for, on synthetic recordings with samples."""

import json

import harness
import pytest
from harness import MS, STALLBLAME, US
from synthetic import QUICK_NS, SCRIPT, BlockedOn, Frame, Memory, Process, SampleFlag

HOST, LAUNCH, SYNC, HOLDER, ITEM = 41, 50, 51, 70, 18
HOST_RULES = {
    "input-bound",
    "host-bound",
    "gc-pause",
    "gil-contention",
    "cpu-starved",
    "recompile",
    "blocking-checkpoint",
}


def installed(path, function):
    return Frame(f"/env/lib/python3.12/site-packages/{path}", 1, function)


def loader_frame(function):
    return installed("torch/utils/data/dataloader.py", function)


HERE = Frame(SCRIPT, HOST)
NEXT = loader_frame("_BaseDataLoaderIter.__next__")
FETCH = (
    Frame(SCRIPT, ITEM, "Tiles.__getitem__"),
    installed("torch/utils/data/_utils/fetch.py", "_MapDatasetFetcher.fetch"),
    loader_frame("_SingleProcessDataLoaderIter._next_data"),
    NEXT,
)
WORKERS = loader_frame("_MultiProcessingDataLoaderIter._try_get_data"), NEXT, HERE
SHUTDOWN = loader_frame("_MultiProcessingDataLoaderIter._shutdown_workers"), NEXT, HERE
DYNAMO = installed("torch/_dynamo/convert_frame.py", "_compile"), HERE
XLA = installed("jax/_src/compiler.py", "backend_compile"), HERE
IMPORT = Frame("<frozen importlib._bootstrap>", 1, "_find_and_load"), HERE
SAVE = installed("torch/serialization.py", "save"), HERE
LOAD = installed("torch/serialization.py", "load"), HERE


class Loop:
    """A program on one thread, written in the order of time."""

    def __init__(self):
        self.process, self.at, self.done = Process(), MS, 0
        self.launch(10 * US, site=5).wait(site=6)

    def host(self, ns, site=HERE, **doing):
        if ns:
            self.process.sample(self.at, self.at + ns, site=site, every=ns // 10, **doing)
        self.at += ns
        return self

    def launch(self, ns, site=LAUNCH):
        self.at += QUICK_NS
        self.done = max(self.done, self.at) + ns
        self.process.launch("work", self.at - QUICK_NS, ends=self.done, site=site)
        return self

    def wait(self, site=SYNC):
        until = max(self.at, self.done) + QUICK_NS
        self.at = self.process.sync_stream(self.at, until, site=site).until
        return self

    def steps(self, host_ns, kernel_ns=10 * MS, count=20, **doing):
        for _ in range(count):
            self.host(host_ns, **doing).launch(kernel_ns).wait()
        return self

    def report(self, folder):
        return harness.report(self.process.write(folder))


def host_findings(result):
    return [finding for finding in result["findings"] if finding["rule"] in HOST_RULES]


def assert_saves(finding, ns):
    for key in ("saving_low_ns", "saving_ns", "saving_high_ns"):
        assert finding[key] == pytest.approx(ns, rel=0.1)


@pytest.mark.parametrize(
    ("doing", "rule", "line", "fix", "culprit"),
    [
        ({"site": (*FETCH, HERE)}, "input-bound", HOST, "num_workers=7", "for the DataLoader at"),
        (
            {"site": (*FETCH, installed("transformers/trainer.py", "Trainer.train"), HERE)},
            "input-bound",
            HOST,
            "dataloader_num_workers=7",
            "for the DataLoader at",
        ),
        (
            {"site": WORKERS, "blocked_on": BlockedOn.IO},
            "input-bound",
            HOST,
            "times as large",
            "for the DataLoader at",
        ),
        (
            {"site": SHUTDOWN, "blocked_on": BlockedOn.IO},
            "input-bound",
            HOST,
            "persistent_workers=True",
            "for the DataLoader at",
        ),
        (
            {"site": (installed("grain/_src/data_loader.py", "__next__"), HERE)},
            "input-bound",
            HOST,
            "prefetch",
            "for data loading at",
        ),
        ({}, "host-bound", HOST, "make it cheaper", "computing at"),
        ({"blocked_on": BlockedOn.SLEEP}, "host-bound", HOST, "on purpose", "asleep at"),
        ({"blocked_on": BlockedOn.IO}, "host-bound", HOST, "read it ahead", "in I/O at"),
        ({"flags": SampleFlag.COLLECTING}, "gc-pause", HOST, "gc.freeze()", "garbage collection"),
        ({"holder": HOLDER}, "gil-contention", HOLDER, "a process of its own", "the GIL, held at"),
        ({"delayed": 1.0}, "cpu-starved", HOST, "more cores", "a free core"),
        ({"site": DYNAMO}, "recompile", HOST, "dynamic=True", "compiling again at"),
        ({"site": XLA}, "recompile", HOST, "jax.jit once", "compiling again at"),
    ],
)
def test_what_the_gpu_waits_for_leads_and_has_its_fix(tmp_path, doing, rule, line, fix, culprit):
    result = Loop().steps(40 * MS, **doing).report(tmp_path)
    (finding,) = result["findings"][:1]
    assert host_findings(result) == [finding]
    assert (finding["rule"], finding["site"]["line"]) == (rule, line)
    assert fix in finding["fix"]
    assert_saves(finding, 19.5 * 40 * MS)
    assert "avoidable-sync" not in {finding["rule"] for finding in result["findings"]}

    verdict = result["verdict"]
    assert (verdict["kind"], verdict["site"]["line"]) == ("host", line)
    assert verdict["text"].startswith("The GPU waited for the host for ")
    assert culprit in verdict["text"]


def test_the_text_and_a_saved_report_have_the_same_verdict(tmp_path):
    result = Loop().steps(40 * MS, site=(*FETCH, HERE)).report(tmp_path / "rec")
    verdict = result.pop("verdict")
    text = harness.execute(STALLBLAME, "report", tmp_path / "rec").stdout
    assert " ".join(text.split()).startswith(verdict["text"])
    (tmp_path / "saved.json").write_text(json.dumps(result))
    assert harness.report(tmp_path / "saved.json")["verdict"] == verdict


def test_the_gpus_own_time_is_the_floor_of_a_saving(tmp_path):
    loop = Loop()
    for _ in range(20):
        loop.host(40 * MS, site=(*FETCH, HERE)).launch(25 * MS)
    (finding,) = host_findings(loop.wait().report(tmp_path))
    assert_saves(finding, 19 * 15 * MS)


def test_work_shorter_than_the_gpus_can_hide_behind_it(tmp_path):
    result = Loop().steps(6 * MS).report(tmp_path)
    assert "while the GPU is busy" in host_findings(result)[0]["fix"]
    assert "avoidable-sync" in {finding["rule"] for finding in result["findings"]}
    assert result["verdict"]["kind"] == "gpu"


def saving_now_and_then(site, rounds):
    loop = Loop()
    for _ in range(rounds):
        loop.steps(0).host(100 * MS, site=site, blocked_on=BlockedOn.IO)
    loop.process.copy(loop.at, site=site)
    return loop


def test_every_checkpoint_but_the_last_can_be_written_in_the_background(tmp_path):
    (finding,) = host_findings(saving_now_and_then(SAVE, 4).report(tmp_path))
    assert (finding["rule"], finding["figures"]["checkpoints"]) == ("blocking-checkpoint", 3)
    assert "save that copy" in finding["fix"]
    assert_saves(finding, 300 * MS)


def hidden(**doing):
    loop = Loop().launch(50 * MS)
    for _ in range(20):
        loop.host(40 * MS, **doing).launch(50 * MS)
    return loop.wait()


def inside_a_framework():
    loop, site = Loop(), (installed("lightning/trainer.py", "Trainer.fit"), HERE)
    for _ in range(20):
        loop.host(40 * MS, site=site).launch(10 * MS, site=site).wait()
    return loop


def graph_breaks():
    loop = Loop()
    for _ in range(6):
        loop.host(100 * MS, site=DYNAMO).launch(MS, site=HOST).wait(site=HOST)
    return loop.steps(0)


def jax_operations_in_a_first_step():
    loop, site = Loop(), (installed("jax/_src/dispatch.py", "apply_primitive"), HERE)
    for _ in range(6):
        loop.host(100 * MS, site=XLA)
        sides = {"source": Memory.PINNED, "destination": Memory.DEVICE}
        loop.at = loop.process.copy(loop.at, site=site, **sides).until
        loop.launch(MS, site=site).wait(site=site)
    return loop.steps(0)


NEAR_MISSES = {
    "a hidden loader": lambda: hidden(site=(*FETCH, HERE)),
    "hidden work": hidden,
    "hidden collections": lambda: hidden(flags=SampleFlag.COLLECTING),
    "a hidden checkpoint": lambda: hidden(site=SAVE),
    "a slow first batch": lambda: Loop().host(900 * MS, site=WORKERS).steps(10 * US, site=WORKERS),
    "a slow sampler": lambda: Loop().steps(40 * MS, site=(NEXT, HERE)),
    "set-up": lambda: Loop().host(900 * MS).steps(0),
    "a little work": lambda: Loop().steps(2 * MS, 40 * MS),
    "a framework's own work": inside_a_framework,
    "one collection": lambda: Loop().host(300 * MS, flags=SampleFlag.COLLECTING).steps(0),
    "a library's thread": lambda: Loop().steps(40 * MS, holder=installed("tqdm/std.py", "run")),
    "a busy moment": lambda: Loop().steps(0).host(300 * MS, delayed=1.0).steps(0),
    "one more compile": lambda: Loop().steps(300 * MS, count=2, site=DYNAMO).steps(0),
    "graph breaks": graph_breaks,
    "new operations": jax_operations_in_a_first_step,
    "initialising layers": lambda: Loop().steps(
        40 * MS, site=(XLA[0], installed("flax/linen/module.py", "Module.init"), HERE)
    ),
    "the last save": lambda: saving_now_and_then(SAVE, 1),
    "loading": lambda: saving_now_and_then(LOAD, 3),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_get_no_advice(tmp_path, name):
    assert host_findings(NEAR_MISSES[name]().report(tmp_path)) == []


@pytest.mark.parametrize(("site", "noun"), [(IMPORT, "imports"), (DYNAMO, "compiling")])
def test_what_is_paid_once_is_no_steady_cost(tmp_path, site, noun):
    verdict = Loop().host(900 * MS, site=site).steps(0).report(tmp_path / "short")["verdict"]
    assert (verdict["kind"], verdict["site"]["line"]) == ("startup", HOST)
    assert f"for {noun} at a.py:{HOST}. cuStreamSynchronize" in verdict["text"]
    longer = Loop().host(500 * MS, site=site).steps(40 * MS).report(tmp_path / "long")
    assert longer["verdict"]["text"].startswith("The GPU waited for the host for 79% of each step")
    few = Loop().host(200 * MS, site=site).steps(60 * MS, count=6).report(tmp_path / "few")
    assert " after start-up and " in few["verdict"]["text"]


def test_the_first_compile_in_a_chosen_time_is_a_recompile_if_one_came_before(tmp_path):
    loop = Loop().steps(300 * MS, count=2, site=DYNAMO)
    since = f"{loop.at // US}us"
    folder = loop.steps(300 * MS, count=3, site=DYNAMO).process.write(tmp_path)
    (finding,) = host_findings(harness.report("--from", since, folder))
    assert " compiled again 3 times" in finding["evidence"]
    assert_saves(finding, 900 * MS)


def test_a_host_function_after_each_launch_is_part_of_what_launching_costs(tmp_path):
    """As in JAX. Each 100 us has a kernel of 2 us, and a call of 20 us for a function of 40."""
    process, site = Process(), (installed("optax/update.py", "apply"), HERE)
    for at in range(0, 100 * MS, 100 * US):
        process.launch("k", at, at + 5 * US, ends=at + 7 * US, site=site)
        process.callback(at + 10 * US, at + 30 * US, ends=at + 70 * US, site=site)
    process.sample(0, 100 * MS, site=site, every=MS)
    findings = harness.report(process.write(tmp_path))["findings"]
    (finding,) = [each for each in findings if each["rule"] == "launch-bound"]
    assert finding["saving_ns"] == pytest.approx(95 * MS, rel=0.1)


def test_a_frameworks_slow_dispatch_is_launch_bound(tmp_path):
    loop = Loop()
    for _ in range(1000):
        loop.at += 200 * US
        loop.launch(2 * US, site=(HERE,))
    (finding,) = loop.wait().report(tmp_path)["findings"]
    assert finding["rule"] == "launch-bound"
    assert finding["saving_ns"] == pytest.approx(200 * MS, rel=0.1)


@pytest.mark.parametrize(
    ("set_up_ns", "kernel_ns", "kind"),
    [(50 * MS, MS, "gpu"), (400 * MS, 200 * MS, "gpu"), (900 * MS, 200 * MS, "host")],
)
def test_a_short_programs_set_up_leads_only_if_clearly_larger(tmp_path, set_up_ns, kernel_ns, kind):
    result = Loop().host(set_up_ns).launch(kernel_ns).wait().report(tmp_path)
    assert result["verdict"]["kind"] == kind


@pytest.mark.parametrize(("away_ns", "kind"), [(5000 * MS, "hang"), (150 * MS, "host")])
def test_a_thread_that_stays_away_for_longer_than_usual_hangs(tmp_path, away_ns, kind):
    loop = Loop().steps(200 * MS).host(away_ns, blocked_on=BlockedOn.LOCK)
    loop.process.heartbeat(loop.at)
    folder = loop.process.write(tmp_path, end=None)
    verdict = harness.report(folder)["verdict"]
    assert (verdict["kind"], verdict["site"]["line"]) == (kind, HOST)
    text = harness.execute(STALLBLAME, "report", folder).stdout
    assert " ".join(text.split()).startswith(verdict["text"])
