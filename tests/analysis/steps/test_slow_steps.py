"""Warm-up, slow steps and drift, and what the verdict and the findings make of them."""

import json
import random

import harness
import pytest
from harness import MS, STALLBLAME, US
from synthetic import BlockedOn, SampleFlag
from synthetic.jobs import play
from synthetic.script import Script, within

TOP, LAUNCH, WAIT, BOTTOM = 9, 20, 21, 40
LOADER = within(TOP, "torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__")
COMPILER = within(15, "torch/_dynamo/convert_frame.py", "_compile")
SAVE = within(BOTTOM, "torch/serialization.py", "save")


def loop(count=100, before=None, after=None, kernel_ns=lambda number: 8 * MS):
    """`before` and `after` map a step's number to what it does besides."""
    script = Script()
    for number in range(count):
        (before or {}).get(number, lambda script: None)(script)
        script.upload(10).host(2 * MS, 11).launch("work", kernel_ns(number), LAUNCH).wait(WAIT)
        (after or {}).get(number, lambda script: None)(script)
    return script


def pause(ns, site=BOTTOM, **doing):
    return lambda script: script.host(ns, site, **doing)


def text_of(folder, *flags):
    return harness.execute(STALLBLAME, "report", *flags, folder).stdout


def main_cause(step):
    cause = step["causes"][0]
    return cause["kind"], cause["activity"], cause["name"], cause["site"]["line"]


def test_each_kind_of_slow_step_is_explained_with_its_line(tmp_path):
    after = {
        10: pause(100 * MS, flags=SampleFlag.COLLECTING),
        20: pause(110 * MS, SAVE, blocked_on=BlockedOn.IO),
        30: lambda script: script.call("cuMemAlloc", 120 * MS, 45),
        40: lambda script: script.upload(14).host(130 * MS, COMPILER).wait(16),
    }
    before = {
        50: pause(140 * MS, LOADER, blocked_on=BlockedOn.LOCK),
        60: pause(150 * MS, TOP - 1, blocked_on=BlockedOn.SLEEP),
    }
    script = loop(100, before, after, lambda number: (168 if number == 70 else 8) * MS)
    steps = script.report(tmp_path)["steps"]
    assert {step["index"]: main_cause(step) for step in steps["slow"]} == {
        10: ("gc", None, None, BOTTOM),
        20: ("io", "checkpoint", None, BOTTOM),
        30: ("driver", None, "cuMemAlloc", 45),
        40: ("compute", "compiling", None, 15),
        50: ("lock", "data loading", None, TOP),
        60: ("sleep", None, None, TOP - 1),
        70: ("kernel", None, "work", LAUNCH),
    }
    for step in steps["slow"]:
        assert step["extra_ns"] == step["ns"] - steps["median_ns"]
        assert sum(cause["ns"] for cause in step["causes"]) == step["extra_ns"]
        assert step["causes"][0]["ns"] == pytest.approx((90 + step["index"]) * MS, rel=0.01)
    text = text_of(tmp_path)
    assert "100 steps of 10.0 ms. Each begins at a.py:10.\n" in text
    assert "160 ms  extra in step 70 (170 ms): kernel work launched at a.py:20\n" in text
    assert "110 ms  extra in step 20 (120 ms): checkpoint at a.py:40\n" in text
    assert "100 ms  extra in 1 more slow step\n" in text


def test_a_pause_that_the_gpu_hides_makes_no_slow_step(tmp_path):
    script = Script()
    for number in range(60):
        script.launch("work", 10 * MS, LAUNCH)
        if number in (20, 40):
            script.host((100 if number == 20 else 400) * MS, BOTTOM)
    (slow,) = script.wait(WAIT).report(tmp_path)["steps"]["slow"]
    assert (slow["index"], main_cause(slow)) == (40, ("compute", None, None, BOTTOM))
    assert slow["extra_ns"] == pytest.approx(90 * MS, rel=0.01)


def test_recurring_slow_steps_are_one_group(tmp_path):
    after = dict.fromkeys(range(49, 500, 50), pause(60 * MS, SAVE))
    after |= dict.fromkeys((33, 170, 208), pause(30 * MS, flags=SampleFlag.COLLECTING))
    steps = loop(520, after=after).report(tmp_path)["steps"]
    groups = [(group["count"], group["every"]) for group in steps["slow_groups"]]
    assert (groups, steps["slow_count"]) == ([(10, 50), (3, None)], 13)
    assert steps["slow_extra_ns"] == pytest.approx(690 * MS, rel=0.01)
    assert "600 ms  extra in every 50th step (up to 70.0 ms): checkpoint at" in text_of(tmp_path)
    assert len(steps["series"]) <= 512
    assert sum(point["total_ns"] for point in steps["series"]) == steps["steady_ns"]


def test_a_burst_of_slow_steps_is_slow_throughout(tmp_path):
    steps = loop(after=dict.fromkeys(range(40, 54), pause(60 * MS))).report(tmp_path)["steps"]
    assert sorted(step["index"] for step in steps["slow"]) == list(range(40, 54))


def test_a_rare_cause_is_listed_among_many_slower_steps(tmp_path):
    after = dict.fromkeys(range(9, 800, 10), pause(90 * MS, SAVE))
    after[404] = pause(30 * MS, flags=SampleFlag.COLLECTING)
    steps = loop(805, after=after).report(tmp_path)["steps"]
    assert (len(steps["slow"]), steps["slow_count"], steps["slow"][-1]["index"]) == (64, 81, 404)


@pytest.mark.parametrize("step_ns", [300 * US, 10 * MS, 2000 * MS])
def test_jitter_is_neither_slow_nor_drift(tmp_path, step_ns):
    chance = random.Random(step_ns)
    script = Script()
    for _ in range(400):
        lost_ns = 4 * MS if chance.random() < 0.02 else 0
        script.host(int(step_ns / 2 * chance.lognormvariate(0, 0.15)) + lost_ns, 11)
        script.launch("work", int(step_ns / 2 * chance.uniform(0.9, 1.1)), LAUNCH).wait(WAIT)
    steps = script.report(tmp_path)["steps"]
    assert (steps["slow"], steps["slow_groups"], steps["drift"]) == ([], [], None)


@pytest.mark.parametrize(
    ("kernel_ns", "last_ms"),
    [
        (lambda number: 8 * MS + number * 100 * US, 38.5),
        (lambda n: (38 if n > 150 else 8) * MS, 40),
    ],
)
def test_steps_that_grow_for_good_are_drift_and_not_slow(tmp_path, kernel_ns, last_ms):
    steps = loop(300, kernel_ns=kernel_ns).report(tmp_path)["steps"]
    drift = steps["drift"]
    assert steps["slow"] == []
    assert drift["last_ns"] == pytest.approx(last_ms * MS, rel=0.02)
    assert main_cause(drift) == ("kernel", None, "work", LAUNCH)
    assert sum(cause["ns"] for cause in drift["causes"]) == drift["last_ns"] - drift["first_ns"]
    assert " ms, by kernel work launched at a.py:20.\n" in text_of(tmp_path)


@pytest.mark.parametrize(
    ("waits", "host_us", "opening"),
    [
        (6, 10, "The GPU is the bottleneck: it was at work for 99."),
        (2, 10, "cuStreamSynchronize at a.py:21 waited"),
        (6, 800, "cuStreamSynchronize at a.py:21 waited"),
    ],
)
def test_a_busy_gpu_is_the_verdict_where_no_call_stands_out(tmp_path, waits, host_us, opening):
    script = Script()
    for _ in range(30):
        for number in range(waits):
            kernel = ("short", 8 * MS) if number else ("long", 10 * MS)
            script.host(host_us * US, 11).launch(*kernel, LAUNCH + 2 * number)
            script.wait(WAIT + 2 * number)
    verdict = script.report(tmp_path)["verdict"]
    assert (verdict["kind"], verdict["site"]["line"]) == ("gpu", WAIT)
    assert verdict["text"].startswith(opening)
    assert ("80% of that in short; " in verdict["text"]) == ("bottleneck" in opening)


def test_warmup_is_set_apart_from_the_verdict_and_the_findings(tmp_path):
    after = dict.fromkeys(range(5), pause(180 * MS, flags=SampleFlag.COLLECTING))
    result = loop(120, after=after).report(tmp_path / "warmup")
    steps = result["steps"]
    assert (steps["count"], steps["warmup_count"], steps["slow"]) == (120, 5, [])
    assert steps["warmup_ns"] == pytest.approx(950 * MS, rel=0.01)
    assert (result["verdict"]["kind"], result["verdict"]["site"]["line"]) == ("gpu", WAIT)
    assert result["verdict"]["text"].endswith("takes 8.01 ms a step, or 80% of the steps' time.")
    assert "gc-pause" not in [finding["rule"] for finding in result["findings"]]
    (line,) = [line for line in result["idle_by_line"] if line["site"]["line"] == BOTTOM]
    assert (line["total_ns"], line["causes"][0]["steady_ns"]) == (
        pytest.approx(900 * MS, rel=0.01),
        0,
    )
    rows = [row for row in text_of(tmp_path / "warmup").splitlines() if " ms  " in row[:10]]
    assert "cuStreamSynchronize" in rows[0]
    assert rows[1].endswith("garbage collection at a.py:40 (none in steady steps)")

    later = {number * 20 + 10: doing for number, doing in after.items()}
    result = loop(120, after=later).report(tmp_path / "later")
    assert "gc-pause" in [finding["rule"] for finding in result["findings"]]
    assert "of the 2.10 s of steady steps: 900 ms for garbage" in result["verdict"]["text"]


def test_warmup_leads_where_it_is_most_of_the_run(tmp_path):
    result = loop(30, after=dict.fromkeys(range(2), pause(900 * MS))).report(tmp_path)
    assert (result["verdict"]["kind"], result["verdict"]["site"]["line"]) == ("startup", BOTTOM)
    assert result["verdict"]["text"].startswith(
        "Warm-up took 87% of the run, in 2 steps: 1.80 s for computing at a.py:40. cuStreamSync"
    )


def test_compiling_in_every_step_under_one_line_is_not_done_once(tmp_path):
    script, line = Script(), within(15, "model/layers.py", "forward")
    for _ in range(20):
        script.host(100 * MS, COMPILER).launch("work", MS, line).wait(line)
    verdict = script.report(tmp_path)["verdict"]
    assert verdict["kind"] == "host"
    assert verdict["text"].endswith(" for compiling again at a.py:15.")


def test_a_saving_is_given_for_each_step_too(tmp_path):
    after = dict.fromkeys(range(50), pause(30 * MS))
    result = loop(50, after=after).report(tmp_path)
    finding = result["findings"][0]
    assert finding["saving_per_step_ns"] == finding["saving_ns"] // 50 > 0
    assert "of each step: 1.47 s (29.4 ms a step) computing at a.py:40" in result["verdict"]["text"]
    assert " ms a step." in " ".join(text_of(tmp_path).split())


def test_a_saved_report_gives_the_same_steps_and_verdict(tmp_path):
    after = {0: pause(200 * MS), 30: lambda script: script.call("cuMemAlloc", 120 * MS, 45)}
    result = loop(after=after).report(tmp_path / "rec")
    (saved := tmp_path / "saved.json").write_text(json.dumps(result))
    again = harness.report(saved)
    assert (again["steps"], again["verdict"]) == (result["steps"], result["verdict"])
    assert harness.execute(STALLBLAME, "report", "--step", "a.py:20", saved).returncode == 2


def test_a_jobs_slow_step_is_explained_by_the_rank_that_held_it_up(tmp_path):
    def program(rank):
        for number in range(40):
            rank.kernel("work", 5 * MS, site=LAUNCH)
            if (rank.number, number) == (2, 25):
                rank.host(205 * MS, site=BOTTOM)
            rank.collective(site=50)
            rank.synchronize(site=51)

    steps = harness.report(play(program, 4, tmp_path))["steps"]
    assert [process["count"] for process in steps["processes"]] == [40] * 4
    assert (steps["rank"], steps["count"], steps["slow_count"]) == (0, 40, 1)
    (slow,) = steps["slow"]
    assert (slow["rank"], slow["index"], slow["causes"][0]["site"]["line"]) == (2, 25, BOTTOM)
