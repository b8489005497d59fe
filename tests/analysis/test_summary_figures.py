"""The report leads with the thing to know, and each figure in it means what it says."""

import re

import harness
import pytest
from harness import MS, US
from synthetic import CallFlag, Memory, Process
from synthetic.reading import shares, stall_at, text_of

MIB = 1 << 20


@pytest.mark.parametrize(
    ("copy_ns", "opening"),
    [(164 * US, "Start-up took 97% of the run"), (100 * MS, "cuMemcpyDtoH at a.py:7")],
)
def test_start_up_leads_where_it_dwarfs_all_stalls(tmp_path, copy_ns, opening):
    process = Process()
    process.call("cuInit", 9 * MS, 309 * MS)
    process.copy(309 * MS, 309 * MS + copy_ns, size=copy_ns * 10, site=7)
    assert text_of(process, tmp_path).startswith(opening)


def test_stalls_that_are_a_trifle_of_the_run_are_called_so(tmp_path):
    process = Process()
    for at in MS, 900 * MS:
        process.launch("k", at, ends=at + MS)
        process.sync_stream(at + 10 * US, at + MS + 5 * US)
    assert text_of(process, tmp_path).startswith("The host hardly waited in CUDA calls: 2.00 ms")


def test_the_totals_describe_the_thread_of_the_headline(tmp_path):
    process = Process()
    backward = {"thread": process.thread("pt_autograd_0"), "stream": process.stream()}
    process.launch("forward", MS, ends=100 * MS)
    process.sync_stream(2 * MS, 100 * MS + 5 * US, site=7)
    for line, at in enumerate(range(110 * MS, 400 * MS, 60 * MS), 20):
        process.launch("backward", at, ends=at + 50 * MS, **backward)
        process.sync_stream(at + MS, at + 50 * MS + 5 * US, site=line, **backward)
    verdict, totals, *_ = text_of(process, tmp_path).splitlines()
    assert "a.py:7" in verdict
    assert "the main thread waited 98.0 ms for kernels" in totals


def test_background_polling_is_not_counted_as_left_out(tmp_path):
    process = Process()
    process.launch("slow", MS, ends=50 * MS)
    process.record_event(1, 2 * MS, site=2)
    process.sync_stream(3 * MS, 50 * MS + 5 * US, site=3)
    process.poll(4 * MS, 51 * MS, polls=3, event=1, thread=process.thread("watchdog"), site=4)
    assert stall_at(harness.report(process.write(tmp_path)), 4)["background"]
    assert "Left out: 2 stalls (10.0 us)" in text_of(process, tmp_path)


def test_no_stall_that_is_left_out_is_larger_than_one_that_is_shown(tmp_path):
    process = Process()
    process.launch("slow", MS, ends=500 * MS, site=1)
    process.sync_stream(2 * MS, 500 * MS + 5 * US, site=2)
    for line in range(3, 9):
        at = (500 + line * 10) * MS
        process.call("cuMemAlloc", at, at + (20 - line) * 400 * US, site=line)
    process.copy(700 * MS, 700 * MS + 20 * US, site=9)
    shown = {int(n) for n in re.findall(r"s cu\w+ at a.py:(\d)", text_of(process, tmp_path))}
    assert shown == set(range(2, max(shown) + 1))


def test_a_stall_as_large_as_the_main_one_is_shown_however_full_the_screen(tmp_path):
    process = Process()
    for turn in range(3):
        for kernel in range(6):
            at = (1 + 100 * turn + 15 * kernel) * MS
            shape = {"grid": (1, 1, 1), "site": 10 * turn + kernel + 100}
            process.launch("a_long_name" * 4 + str(kernel), at, ends=at + 14 * MS, **shape)
            process.copy(at + 10 * US, at + 14 * MS + 6 * US, site=40 + turn)
    text = text_of(process, tmp_path)
    assert all(f"ms cuMemcpyDtoH at a.py:{line}" in text for line in (40, 41, 42))


@pytest.mark.parametrize(("first_bytes", "differs"), [(MIB, True), (64 * MIB, False)])
def test_only_calls_of_one_size_are_compared_with_the_first(tmp_path, first_bytes, differs):
    process = Process()
    process.copy(MS, 9 * MS, size=first_bytes, site=7)
    for at in range(10 * MS, 20 * MS, MS):
        process.copy(at, at + 120 * US, size=MIB, site=7)
    assert ("later ones" in text_of(process, tmp_path)) == differs


def test_later_calls_are_not_called_alike_if_a_few_are_as_long_as_the_first(tmp_path):
    process = Process()
    for step in range(5):
        at = (1 + 30 * step) * MS
        process.launch("k", at, ends=at + 20 * MS)
        process.sync_stream(at + 10 * US, at + 20 * MS + 5 * US, site=7)
        for turn in range(100):
            process.sync_stream(at + 21 * MS + turn * 20 * US, site=7)
    assert "later ones" not in text_of(process, tmp_path)


def test_copies_that_took_turns_on_the_bus_get_its_rate_as_an_estimate(tmp_path):
    process = Process()
    for i in range(4):
        options = {"destination": Memory.PINNED, "synchronous": False, "stream": process.stream()}
        process.copy(MS + i * 10 * US, size=50_000_000, ends=(2 + i) * MS, site=7, **options)
    process.sync_context(MS + 100 * US, 5 * MS + 5 * US, site=8)
    rates = re.findall(r"([\d.]+) GB/s( \(estimated\))?", text_of(process, tmp_path, "--all"))
    assert rates
    assert all(float(rate) == pytest.approx(50, rel=0.02) and mark for rate, mark in rates)


def test_a_memset_that_only_polls_timed_gets_no_rate(tmp_path):
    process = Process()
    process.memset(MS, size=1 << 32, ends=MS + 45 * US, site=7)
    process.sync_stream(MS + 10 * US, MS + 50 * US, site=8)
    text = text_of(process, tmp_path, "--all")
    assert "4.29 GB into device memory" in text
    assert "B/s" not in text


def test_a_graphs_launch_waits_for_its_copy_to_pageable_memory(tmp_path):
    process = Process()
    for at in range(MS, 201 * MS, MS):
        flags = CallFlag.PAGEABLE_NODE
        process.graph(["k"], at, at + 900 * US, ends=at + 904 * US, flags=flags, site=7)
    result = harness.report(process.write(tmp_path))
    assert shares(stall_at(result, 7))["graph"] == pytest.approx(200 * 892 * US, rel=0.01)
    assert not result["gpu_starved"]
    (device,) = result["processes"][0]["devices"]
    assert device["busy_ns"] / device["span_ns"] == pytest.approx(0.9, abs=0.02)
