"""By marks, a total is within 5% of the truth or is marked, and is not marked for nothing."""

import itertools
import random

import harness
import pytest
from synthetic import Process
from synthetic.layout import ProcessFlag
from synthetic.polled_queue import PolledQueue

US, MS = 1_000, 1_000_000


def polls(chance, until, every=MS):
    """A sleep lasts a little longer than it is asked to."""
    gaps = (int(every * chance.uniform(1.02, 1.1)) for _ in itertools.count())
    return list(itertools.takewhile(lambda at: at < until + 2 * every, itertools.accumulate(gaps)))


def totals(folder, *flags):
    return {
        row["name"]: row for row in harness.report(folder, *flags)["kernel_summary"]["by_kernel"]
    }


def sure_names(queue, folder):
    """Those that are not marked, each of which must be right."""
    rows = totals(queue.process.write(folder))
    sure = {name for name, row in rows.items() if not row["estimated"]}
    for name in sure:
        assert rows[name]["total_ns"] == pytest.approx(queue.true_ns[name], rel=0.05), name
    return sure


def test_polls_of_many_steps_tell_apart_kernels_far_shorter_than_their_interval(tmp_path):
    chance, queue = random.Random(1), PolledQueue(Process())
    for _ in range(2000):
        for name, us in ("a", 400), ("b", 90), ("c", 150), ("tiny", 4):
            queue.launch(name, int(us * US * chance.gauss(1, 0.003)))
    queue.poll(polls(chance, queue.free))
    assert "a" in sure_names(queue, tmp_path)
    for name in "bc":
        assert totals(tmp_path)[name]["total_ns"] == pytest.approx(queue.true_ns[name], rel=0.05)


def test_a_kernel_that_nobody_waits_for_is_timed(tmp_path):
    chance, queue = random.Random(2), PolledQueue(Process())
    for _ in range(1500):
        queue.launch("k", 700 * US)
        queue.now += chance.randrange(3 * MS, 5 * MS)
    queue.poll(polls(chance, queue.now, every=2 * MS))
    assert sure_names(queue, tmp_path) == {"k"}


@pytest.mark.parametrize(
    ("pending_us", "kernel_us", "done_us"), [(50, 300, 2100), (50, 1700, 2100), (860, 905, 1080)]
)
def test_polls_that_keep_in_step_with_the_program_prove_nothing(
    tmp_path, pending_us, kernel_us, done_us
):
    chance, queue, times = random.Random(3), PolledQueue(Process()), []
    for _ in range(1000):
        times += [queue.now + pending_us * US + chance.randrange(40 * US), queue.now + done_us * US]
        queue.launch("k", kernel_us * US)
        queue.now += 4 * MS
    queue.poll(times)
    assert sure_names(queue, tmp_path) == set()


def test_a_few_pauses_do_not_lengthen_a_kernel_that_no_poll_ever_found(tmp_path):
    process = Process()
    for step in range(500):
        at = step * 2 * MS
        ends = at + (MS if step % 50 == 0 else 215 * US)
        process.launch("unseen", at, seen=(0, ends), site=10)
        for number in range(1, 11):
            process.launch(f"k{number}", at + number * 20 * US, seen=(0, ends), site=11)
        process.sync_stream(at + 210 * US, ends + 5 * US, site=12)
    assert totals(process.write(tmp_path))["unseen"]["total_ns"] < 500 * 10 * US


@pytest.mark.slow
def test_lengths_that_change_in_a_long_run_are_followed(tmp_path):
    chance, queue = random.Random(4), PolledQueue(Process())
    for step in range(60_000):
        for name, us in ("a", 400 if step < 25_000 else 150), ("b", 200 + step // 200):
            queue.launch(name, int(us * US * chance.gauss(1, 0.01)))
        queue.now = max(queue.now, queue.free - 20 * MS)
    queue.poll(polls(chance, queue.free))
    sure_names(queue, tmp_path)
    for name, row in totals(tmp_path).items():
        assert row["total_ns"] == pytest.approx(queue.true_ns[name], rel=0.05)


@pytest.mark.slow
def test_polls_of_long_ago_do_not_vouch_for_a_kernel(tmp_path):
    queue, times = PolledQueue(Process()), []
    for step in range(100_000):
        began = queue.now
        queue.launch("k", (500 if step < 2000 else 900) * US)
        close = [queue.free - US, queue.free + 2 * US] if step < 2000 else []
        times += [began + 50 * US, *close, began + 2 * MS]
        queue.now += 3 * MS
    queue.poll(times)
    assert sure_names(queue, tmp_path) == set()


def random_program(seed):
    """Steps of kernels that are steady, noisy, drifting or now and then far longer."""
    chance, queue = random.Random(seed), PolledQueue(Process())
    steps = chance.choice([5, 30, 150])
    shapes = [
        lambda step: chance.gauss(1, 0.01),
        lambda step: chance.gauss(1, 0.01),
        lambda step: chance.uniform(0.3, 1.7),
        lambda step: 0.5 + step / steps,
        lambda step: 10 if chance.random() < 0.03 else 1,
        lambda step: 1 + step % 2,
    ]
    kernels = [
        (f"k{number}", 10 ** chance.uniform(3.5, 6.7), chance.choice(shapes))
        for number in range(chance.randint(1, 12))
    ]
    host_ns, waits, times = chance.choice([0, 20 * US, MS]), chance.random() < 0.5, []
    for step in range(steps):
        began = queue.now
        for name, ns, shape in kernels:
            queue.launch(name, int(ns * shape(step)))
            queue.now += host_ns
        if waits:
            # The watcher starts afresh with each step, and polls closely during a wait.
            times += [
                began + at for at in polls(chance, queue.now - began) if began + at < queue.now
            ]
            times += range(queue.now + 30 * US, queue.free + 8 * US, 7 * US)
            queue.now = max(queue.now, queue.free) + 50 * US
    queue.poll(times if waits and times else polls(chance, queue.free, chance.choice([MS, 2 * MS])))
    return queue


def unmarked_errors(folder, seeds):
    errors = []
    for seed in seeds:
        queue = random_program(seed)
        for name, row in totals(queue.process.write(folder / str(seed))).items():
            if not row["estimated"]:
                errors.append(abs(row["total_ns"] / queue.true_ns[name] - 1))
    return errors


def test_what_is_not_marked_is_right_in_random_programs(tmp_path):
    errors = unmarked_errors(tmp_path, range(25))
    assert len(errors) >= 15
    assert max(errors) <= 0.05


@pytest.mark.slow
def test_how_often_an_unmarked_total_is_wrong(tmp_path, figure):
    """The bound is three standard deviations, and these programs are far from normal."""
    errors = unmarked_errors(tmp_path, range(1000, 1400))
    wrong = sum(error > 0.05 for error in errors)
    figure(f"{wrong} of {len(errors)} are over 5% off, the worst by {100 * max(errors):.1f}%")
    assert wrong <= len(errors) / 200
    assert max(errors) <= 0.1


@pytest.mark.parametrize(("blocks", "estimated"), [(4, False), (4096, True)])
def test_a_kernel_that_may_have_waited_for_room_is_marked(tmp_path, blocks, estimated):
    process = Process()
    for name, ends in ("first", 10 * MS), ("second", 20 * MS):
        process.launch(
            name,
            0,
            ends=ends,
            stream=process.stream(),
            thread=process.thread(),
            grid=(blocks, 1, 1),
        )
    second = totals(process.write(tmp_path))["second"]
    assert second["total_ns"] == pytest.approx(20 * MS, abs=20 * US)
    assert second["estimated"] is estimated


def test_a_wait_for_another_stream_is_not_the_kernels_time(tmp_path):
    process = Process()
    one, other = process.stream(), process.stream()
    process.launch("producer", 0, ends=30 * MS, stream=one)
    process.record_event(1, MS, stream=one)
    process.wait_event(1, 2 * MS, stream=other)
    process.launch("consumer", 3 * MS, ends=40 * MS, stream=other)
    consumer = totals(process.write(tmp_path))["consumer"]
    assert consumer["total_ns"] == pytest.approx(10 * MS, abs=20 * US)
    assert not consumer["estimated"]


def two_streams(names):
    """Steps of two chains that end 150 us apart. Only the first few are polled closely."""
    chance, process, times = random.Random(5), Process(), []
    chains = {
        "early": [("early", 1000), ("early_tail", 40)],
        "late": [("late", 1150), ("late_tail", 40)],
    }
    queues = {name: PolledQueue(process, process.stream()) for name in names}
    now = 100 * US
    for step in range(200):
        for name, queue in queues.items():
            queue.now = now
            for kernel, us in chains[name]:
                queue.launch(kernel, us * US)
            now = queue.now
        returned = queues["late"].free + 5 * US
        process.sync_context(now, returned)
        every = 3 * US if step < 10 else 400 * US
        times += range(now + chance.randrange(every), returned + every, every)
        now = returned + 500 * US
    for queue in queues.values():
        queue.poll(times)
    return process, queues


@pytest.mark.parametrize("names", [("early", "late"), ("late", "early")])
def test_a_wait_for_two_streams_ends_with_only_one_of_them(tmp_path, names):
    process, queues = two_streams(names)
    rows = totals(process.write(tmp_path))
    for name, true_ns in queues["early"].true_ns.items():
        assert rows[name]["total_ns"] == pytest.approx(true_ns, rel=0.02), name
    for name, true_ns in queues["late"].true_ns.items():
        is_right = rows[name]["total_ns"] == pytest.approx(true_ns, rel=0.05)
        assert is_right or rows[name]["estimated"], name
    late_ns = rows["late"]["total_ns"] + rows["late_tail"]["total_ns"]
    assert late_ns == pytest.approx(queues["late"].true_ns.total(), rel=0.02)
    causes = [cause for stall in harness.report(tmp_path)["stalls"] for cause in stall["causes"]]
    assert {cause["name"] for cause in causes if cause["kind"] == "kernel"} == {"late", "late_tail"}


def test_processes_that_share_a_gpu_have_only_estimates(tmp_path):
    for pid in 1, 2:
        process = Process(pid=pid, rank=pid - 1, world_size=2, gpu="one")
        process.launch("k", 0, ends=500 * MS)
        process.write(tmp_path)
    assert totals(tmp_path)["k"]["estimated"]


def test_a_kernel_that_never_ended_counts_so_far(tmp_path):
    process = Process()
    process.launch("hung", 0)
    process.launch("behind", MS)
    process.heartbeat(900 * MS)
    rows = totals(process.write(tmp_path, end=None))
    assert list(rows) == ["hung"]
    assert rows["hung"]["total_ns"] == pytest.approx(900 * MS, rel=0.001)
    assert rows["hung"]["estimated"]


def test_a_launch_that_blocks_has_its_kernels_time(tmp_path):
    process = Process(flags=ProcessFlag.LAUNCH_BLOCKING)
    for at in 0, 20 * MS:
        process.launch("k", at, at + 10 * MS, seen=(0, at + 11 * MS))
    assert totals(process.write(tmp_path))["k"]["total_ns"] == pytest.approx(20 * MS, rel=0.01)
