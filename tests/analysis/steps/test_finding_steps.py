"""Which loop of a program is its step."""

import random

import harness
import pytest
from harness import MS, US
from synthetic import SCRIPT, Frame
from synthetic.script import Script, within
from synthetic.things import NativeFrame

KERNEL_NS = 200 * US
OPTIMIZER = within(30, "torch/optim/optimizer.py", "Optimizer.profile_hook_step.<locals>.wrapper")


def layers(script, count=6, line=20, name="layer"):
    for _ in range(count):
        script.launch(f"{name}_a", KERNEL_NS, line).launch(f"{name}_b", KERNEL_NS, line + 1)


def batch(script):
    script.upload(10)
    layers(script)
    script.launch("loss", KERNEL_NS, 22)
    layers(script, line=23, name="backward")


def step(script, waits=True):
    batch(script)
    script.launch("update", KERNEL_NS, 30)
    if waits:
        script.wait(31)


def evaluate(script, batches):
    for _ in range(batches):
        script.upload(40)
        layers(script, line=41)
        script.launch("score", KERNEL_NS, 43).wait(44)


def plain(script):
    for _ in range(40):
        step(script)


def set_up_loops(script):
    for _ in range(300):
        script.upload(2).wait(2)
    for _ in range(200):
        script.launch("initialise", 20 * US, 3)
    plain(script)


def log_line(script, remainder=0):
    for number in range(40):
        step(script, waits=False)
        if number % 10 == remainder:
            script.launch("norm", KERNEL_NS, 35).wait(36)


def log_line_after_ten(script):
    log_line(script, remainder=9)


def accumulation(script, batches=4, site=30):
    for _ in range(40):
        for _ in range(batches):
            batch(script)
        script.launch("update", KERNEL_NS, site).wait(31)


def accumulation_of_ten_by_a_known_optimizer(script):
    accumulation(script, 10, OPTIMIZER)


def optimizer_that_loops_over_parameters(script):
    for _ in range(40):
        batch(script)
        batch(script)
        for _ in range(9):
            script.launch("update", 20 * US, OPTIMIZER)


def epochs_with_evaluations(script, batches=5):
    for _ in range(4):
        script.launch("shuffle", KERNEL_NS, 5)
        for _ in range(10):
            step(script)
        evaluate(script, batches)


def long_evaluations(script):
    epochs_with_evaluations(script, batches=14)


def log_lines_and_evaluations_that_do_not_line_up(script):
    for number in range(40):
        step(script, waits=False)
        if number % 10 == 0:
            script.launch("norm", KERNEL_NS, 35).wait(36)
        if number % 6 == 5:
            evaluate(script, 3)
            script.launch("mean", KERNEL_NS, 45).wait(46)


def only_inner_loops(script):
    for _ in range(40):
        layers(script, 10)
        layers(script, 10, line=23, name="backward")


def one_kernel_many_times_and_a_wait(script):
    for _ in range(40):
        for _ in range(10):
            script.launch("sweep", KERNEL_NS, 20)
        script.wait(21)


def one_graph(script):
    for number in range(40):
        script.graph(5 * MS, 20)
        if number % 10 == 0:
            script.wait(21)


def graph_with_eager_evaluations(script):
    for _ in range(2):
        for _ in range(20):
            script.upload(10).graph(9 * MS, 20).wait(21)
        evaluate(script, 8)


def solver_that_converges(script):
    chance = random.Random(1)
    for _ in range(40):
        script.launch("assemble", KERNEL_NS, 10)
        for _ in range(chance.randint(8, 20)):
            script.launch("sweep", KERNEL_NS, 20).launch("residual", KERNEL_NS, 21).wait(22)


def kernels_that_vary_with_the_shape(script):
    chance = random.Random(2)
    for _ in range(40):
        script.upload(10)
        layers(script, name=chance.choices(["small", "medium", "large"], [5, 3, 1])[0])
        if chance.random() < 0.2:
            script.launch("rescale", KERNEL_NS, 25)
        script.launch("update", KERNEL_NS, 30).wait(31)


def replies_of_a_few_tokens(script):
    def decoding(line):
        return within(50, "transformers/generation/utils.py", "GenerationMixin._sample", line)

    for _ in range(10):
        script.upload(49).launch("prepare", KERNEL_NS, 49)
        for _ in range(4):
            script.launch("model", KERNEL_NS, decoding(1)).launch("pick", KERNEL_NS, decoding(2))
            script.wait(decoding(3))
        script.wait(51)


def tokens_generated_for_each_update(script):
    decoding = within(50, "transformers/generation/utils.py", "GenerationMixin._sample")
    for _ in range(40):
        for _ in range(20):
            script.launch("model", KERNEL_NS, decoding).wait(decoding)
        script.launch("update", KERNEL_NS, OPTIMIZER)


def inference_with_nothing_but_layers(script):
    forward = within(50, "torch/nn/modules/module.py", "Module._call_impl")
    for _ in range(40):
        for name in ["attention", "add", "linear", "add"] * 6:
            script.launch(name, KERNEL_NS, forward)
        script.wait(51)


def pool_of_threads_with_no_lines(script):
    threads = [script.process.thread() for _ in range(3)]
    chance = random.Random(3)
    site = NativeFrame("/env/lib/python3.12/site-packages/jaxlib/xla.so", 0x1000)
    for _ in range(40):
        thread = chance.choice(threads)
        for name in ["embed", *["dot", "add"] * 5, "reduce"]:
            script.launch(name, KERNEL_NS, site, thread=thread)


def monitor_on_another_thread(script):
    monitor, stream = script.process.thread(), script.process.stream()
    plain(script)
    for at in range(MS, script.at, 700 * US):
        script.process.sync_stream(at, stream=stream, thread=monitor, site=90)


@pytest.mark.parametrize(
    "program",
    [
        plain,
        set_up_loops,
        log_line,
        log_line_after_ten,
        accumulation,
        accumulation_of_ten_by_a_known_optimizer,
        optimizer_that_loops_over_parameters,
        epochs_with_evaluations,
        long_evaluations,
        log_lines_and_evaluations_that_do_not_line_up,
        only_inner_loops,
        one_kernel_many_times_and_a_wait,
        one_graph,
        graph_with_eager_evaluations,
        solver_that_converges,
        kernels_that_vary_with_the_shape,
        replies_of_a_few_tokens,
        tokens_generated_for_each_update,
        inference_with_nothing_but_layers,
        pool_of_threads_with_no_lines,
        monitor_on_another_thread,
    ],
)
def test_each_program_has_40_steps(tmp_path, program):
    program(script := Script())
    steps = script.report(tmp_path)["steps"]
    assert (steps["count"], steps["source"]) == (40, "calls")
    assert sum(point["count"] for point in steps["series"]) == 40
    assert sum(part["ns"] for part in steps["typical"]) == steps["median_ns"]


def test_a_step_begins_at_its_first_call_and_lasts_until_the_next_ones(tmp_path):
    script, starts = Script(), []
    for _ in range(20):
        starts.append(script.at)
        layers(script)
        script.launch("update", KERNEL_NS, 30).wait(31).host(MS, 32)
    steps = script.report(tmp_path)["steps"]
    assert steps["site"]["line"] == 20
    assert [point["at_ns"] for point in steps["series"]] == starts
    assert steps["median_ns"] == steps["p99_ns"] == steps["last_ns"] == starts[1] - starts[0]


def test_a_host_that_runs_ahead_gets_the_gpus_times(tmp_path):
    script = Script()
    for number in range(100):
        script.launch("a", 15 * MS, 10).launch("b", 5 * MS, 11)
        if number % 25 == 0:
            script.wait(12)
    steps = script.wait(13).report(tmp_path)["steps"]
    assert (steps["count"], steps["warmup_count"], steps["slow"]) == (100, 0, [])
    assert steps["median_ns"] == pytest.approx(20 * MS, rel=0.001)
    assert [(part["name"], round(part["ns"] / MS)) for part in steps["typical"][:2]] == [
        ("a", 15),
        ("b", 5),
    ]


def test_a_long_kernel_in_another_stream_makes_no_step_long(tmp_path):
    script = Script()
    side = script.process.stream()
    for number in range(40):
        script.launch("a", 2 * MS, 10).wait(11)
        if number == 20:
            script.process.launch("b", script.at, ends=script.at + 30 * MS, stream=side, site=12)
            script.at += 10 * US
    steps = script.report(tmp_path)["steps"]
    assert steps["max_ns"] < 3 * MS


def test_where_nothing_repeats_nothing_is_said(tmp_path):
    script = Script()
    for line in range(1, 30):
        script.launch(f"k{line}", MS, line).wait(100 + line)
    for _ in range(50):
        script.upload(200).wait(201)
    assert script.report(tmp_path)["steps"] is None
    assert "step" not in harness.execute(harness.STALLBLAME, "report", "--all", tmp_path).stdout


def annotated(step_name="step {}", steps_in_a_range=1):
    script = Script()
    for epoch in range(5):
        with script.range(f"epoch {epoch}"):
            for number in range(8 // steps_in_a_range):
                with script.range(step_name.format(number)):
                    for _ in range(steps_in_a_range):
                        for layer in range(6):
                            with script.range(f"block {layer}"), script.range("matmul"):
                                layers(script, 1)
                        with script.range("optimizer step"):
                            script.launch("update", KERNEL_NS, 30).wait(31)
    return script


@pytest.mark.parametrize(
    ("name", "steps_in_a_range", "label"),
    [("step {}", 1, "step *"), ("work", 1, "work"), ("request", 4, "request")],
)
def test_a_repeated_range_wins_over_calls_layers_and_epochs(
    tmp_path, name, steps_in_a_range, label
):
    steps = annotated(name, steps_in_a_range).report(tmp_path)["steps"]
    assert (steps["source"], steps["range"]) == ("range", label)
    assert steps["count"] == 40 // steps_in_a_range


def test_ranges_around_layers_alone_are_no_steps(tmp_path):
    steps = annotated("").report(tmp_path)["steps"]
    assert (steps["source"], steps["count"]) == ("calls", 40)


@pytest.mark.parametrize(
    ("wanted", "source", "count"),
    [
        ("epoch", "range", 5),
        ("epoch *", "range", 5),
        ("block 3", "range", 40),
        ("matmul", "range", 240),
        ("a.py:20", "line", 240),
        (f"{SCRIPT}:31", "line", 40),
    ],
)
def test_a_range_or_a_line_can_be_named(tmp_path, wanted, source, count):
    steps = annotated().report(tmp_path, "--step", wanted)["steps"]
    assert (steps["source"], steps["count"]) == (source, count)


def test_a_named_line_that_calls_a_function_with_loops_is_one_step_each_time(tmp_path):
    script = Script()
    for _ in range(12):
        for _ in range(5):
            script.launch("layer", KERNEL_NS, (Frame(SCRIPT, 5, "forward"), Frame(SCRIPT, 50)))
        script.launch("head", KERNEL_NS, (Frame(SCRIPT, 6, "forward"), Frame(SCRIPT, 50)))
    assert script.report(tmp_path, "--step", "a.py:50")["steps"]["count"] == 12


@pytest.mark.parametrize("wanted", ["stpe", "a.py:999", "py:20", "a.py:20x", ":20"])
def test_a_name_that_matches_nothing_is_warned_of(tmp_path, wanted):
    result = annotated().report(tmp_path, "--step", wanted)
    assert result["steps"] is None
    assert [note["id"] for note in result["notes"] if wanted in note["text"]] == ["step-not-found"]


def test_filters_choose_the_steps_too(tmp_path):
    script = annotated()
    assert script.report(tmp_path, "--range", "epoch 2")["steps"]["count"] == 8
    assert script.report(tmp_path, "--range", "optimizer step")["steps"] is None
    half = script.report(tmp_path, "--from", f"{script.at // 2 // US}us")["steps"]
    assert half["count"] in (20, 21)


def test_a_step_that_a_kill_cut_short_is_not_counted(tmp_path):
    plain(script := Script())
    batch(script)
    steps = harness.report(script.process.write(tmp_path, end=None))["steps"]
    assert steps["count"] == 40
