"""Every process's time adds up, and the GPU's busy part is right without CUPTI."""

import random

import harness
import pytest
from synthetic import BlockedOn, Process

US, MS = 1_000, 1_000_000


def account_of(result):
    (process,) = result["processes"]
    account = process["account"]
    assert sum(account.values()) == process["covered_ns"]
    if result["idle_by_line"] is not None:
        assert sum(line["total_ns"] for line in result["idle_by_line"]) == account["gpu_idle_ns"]
    return account


def in_ms(**parts):
    names = "before", "startup", "gpu_busy", "gpu_idle", "after"
    return pytest.approx({f"{name}_ns": parts.get(name, 0) * MS for name in names}, abs=30 * US)


def two_steps(version=2):
    process = Process(version=version)
    process.call("cuInit", 10 * MS, 30 * MS)
    for at, name in (35 * MS, "first"), (95 * MS, "second"):
        process.launch("k", at, ends=at + 20 * MS, site=10, range=name)
        process.sync_context(at + MS, at + 20 * MS + 5 * US, site=11, range=name)
    if version > 1:
        process.sample(56 * MS, 95 * MS, site=12, blocked_on=BlockedOn.SLEEP)
    return process


@pytest.mark.parametrize("version", [1, 2])
def test_the_five_parts(tmp_path, version):
    result = harness.report(two_steps(version).write(tmp_path, end=130 * MS))
    assert account_of(result) == in_ms(before=10, startup=20, gpu_busy=40, gpu_idle=45, after=15)
    assert (result["idle_by_line"] is None) == (version == 1)


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ("--from 60ms --to 90ms", {"gpu_idle": 30}),
        ("--from 20ms --to 60ms", {"startup": 20, "gpu_busy": 20, "gpu_idle": 10}),
        ("--to 40ms", {"before": 10, "startup": 20, "gpu_busy": 20, "gpu_idle": 5}),
        ("--last 50ms", {"gpu_idle": 15, "gpu_busy": 20, "after": 15}),
        ("--range second", {"gpu_busy": 20}),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_filters_choose_a_part_of_it(tmp_path, flags, parts, version):
    folder = two_steps(version).write(tmp_path, end=130 * MS)
    assert account_of(harness.report(folder, *flags.split())) == in_ms(**parts)


def test_a_range_with_no_call_in_it_has_its_idle_time(tmp_path):
    process = two_steps()
    process.push("load", 60 * MS, 80 * MS)
    result = harness.report(process.write(tmp_path), "--range", "load")
    assert account_of(result) == in_ms(gpu_idle=20)
    assert [line["site"]["line"] for line in result["idle_by_line"]] == [12]


def test_it_adds_up_where_threads_take_turns_in_a_range(tmp_path):
    process = two_steps()
    process.push("turn", 40 * MS, 70 * MS)
    process.push("turn", 80 * MS, 100 * MS, thread=process.thread())
    account = account_of(harness.report(process.write(tmp_path), "--range", "turn"))
    assert account == in_ms(gpu_busy=12, gpu_idle=18)


def test_one_busy_device_is_enough(tmp_path):
    process = Process()
    process.launch("a", 0, ends=30 * MS)
    process.launch("b", 20 * MS, ends=50 * MS, stream=process.context(device=1).legacy)
    process.launch("c", 60 * MS, ends=70 * MS)
    assert account_of(harness.report(process.write(tmp_path))) == in_ms(gpu_busy=60, gpu_idle=10)


def test_cupti_makes_the_gaps_exact(tmp_path):
    process = Process()
    process.use_cupti()
    for at in 0, 10 * MS:
        call = process.launch("k", at, seen=(at + MS, at + 5 * MS))
        process.activity(call, at + 9 * US, at + 1234 * US)
    account = account_of(harness.report(process.write(tmp_path)))
    assert account["gpu_busy_ns"] == 2 * 1225 * US
    assert account["gpu_idle_ns"] == 10 * MS + 9 * US - 1225 * US


@pytest.mark.parametrize(
    ("kernels_us", "period_us"),
    [
        ([1], 7),
        ([3], 15),
        ([11], 29),
        ([3, 20, 5], 15),
        ([30], 50),
        ([5, 300, 40], 200),
        ([700], 1500),
        ([60], 20),
    ],
)
def test_busy_time_by_marks_from_launch_bound_to_gpu_bound(tmp_path, kernels_us, period_us):
    """Polls come each millisecond, and see an end 1 us late. Work starts 2 us after its launch."""
    process, chance = Process(), random.Random(1)
    at = free = busy = 0
    for step in range(3000 if period_us < 100 else 600):
        kind = step % len(kernels_us)
        at += int(period_us * US * chance.uniform(0.8, 1.2))
        free = max(free, at + 5 * US) + kernels_us[kind] * US
        busy += kernels_us[kind] * US
        poll = (free + US) // MS * MS
        seen = (poll if poll > at + 3 * US else 0, poll + MS)
        process.launch(f"k{kind}", at, at + 3 * US, seen=seen, site=10 + kind)
    account = account_of(harness.report(process.write(tmp_path)))
    assert account["gpu_busy_ns"] / free == pytest.approx(busy / free, abs=0.05)


def test_one_late_return_from_a_wait_does_not_lengthen_every_kernel(tmp_path):
    """A launch each 15 us, of kernels of 3 us. Of two waits, the second takes 12 us longer."""
    process, at = Process(), 0
    for late in 0, 12 * US:
        for _ in range(1000):
            at += 15 * US
            poll = (at + 9 * US) // MS * MS
            seen = (poll if poll > at + 3 * US else 0, poll + MS)
            process.launch("k", at, at + 3 * US, seen=seen, site=10)
        at = process.sync_stream(at + 4 * US, at + 12 * US + late, site=11).until
    account = account_of(harness.report(process.write(tmp_path)))
    assert account["gpu_busy_ns"] / at == pytest.approx(0.2, abs=0.1)


def test_a_large_batch_does_not_lengthen_the_same_kernel_of_a_small_one(tmp_path):
    process = Process()
    for step in range(1000):
        at = step * 100 * US
        process.launch("k", at, at + 3 * US, seen=(0, at + 90 * US), site=10, range="small")
    process.launch("other", 110 * MS, ends=112 * MS, site=11)
    for step in range(1, 50):
        process.launch("k", 110 * MS + step * 10 * US, ends=(112 + step) * MS, site=10)
    account = account_of(harness.report("--range", "small", process.write(tmp_path)))
    assert account["gpu_busy_ns"] < 5 * MS


@pytest.mark.parametrize(("callback_ns", "busy_ms"), [(50 * US, 10), (5 * MS, 60)])
def test_only_a_long_host_function_counts_as_work(tmp_path, callback_ns, busy_ms):
    process = Process()
    for step in range(10):
        at = step * 10 * MS
        process.launch("k", at, ends=at + MS, site=10)
        process.callback(at + 2 * MS, ends=at + 2 * MS + callback_ns, site=11)
    account = account_of(harness.report(process.write(tmp_path)))
    assert account["gpu_busy_ns"] == pytest.approx(busy_ms * MS, rel=0.02)


def test_a_brief_wait_long_after_a_launch_does_not_lengthen_its_kernel(tmp_path):
    """Kernels of 100 us, 210 us apart. A wait takes 2 us, but 12 us after the pause."""
    process, us = Process(), 1_000
    for index in range(50):
        process.sync_stream(index * 10 * us, index * 10 * us + 2 * us)
    launches = [1000 * us + index * 210 * us for index in range(1500)]
    polls = range(0, launches[-1] + 3000 * us, 1037 * us)
    for index, at in enumerate(launches):
        done = next(poll for poll in polls if poll > at + 104 * us)
        process.launch("k", at - 5 * us, at, seen=(done - 1037 * us, done))
        if index % 50 == 49:
            process.sync_stream(at + 190 * us, at + 202 * us)
    (seen,) = harness.report(process.write(tmp_path))["processes"]
    assert seen["account"]["gpu_busy_ns"] == pytest.approx(1500 * 100 * us, rel=0.03)


def test_what_an_idle_wait_costs_does_not_come_off_a_kernel_that_was_waited_for(tmp_path):
    """As on an H200: 20 us kernels start 1 us after their launch, and a wait ends 4 us later."""
    process, us = Process(), 1_000
    for index in range(50):
        process.sync_stream(index * 20 * us, index * 20 * us + 10 * us)
    for index in range(1000):
        at = 2000 * us + index * 32 * us
        process.launch("k", at - 5 * us, at, seen=(0, 2000 * us + (index // 10 + 1) * 320 * us))
        process.sync_stream(at + us, at + 25 * us)
    (seen,) = harness.report(process.write(tmp_path))["processes"]
    assert seen["account"]["gpu_busy_ns"] == pytest.approx(1000 * 20 * us, rel=0.03)
