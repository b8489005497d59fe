"""Which operations a call is found to have waited for, and for how long, given exact polls."""

import harness
import pytest
from harness import MS, US
from synthetic import CallFlag, Memory, Process, ReturnFlag, StreamKind
from synthetic.reading import cause_of, exactly, shares, stall_at

OWN = 6 * US
WAIT = 50  # the line of the call under test
FROM_PAGEABLE = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": False}


@pytest.fixture
def process():
    return Process()


@pytest.fixture
def stall(process, tmp_path):
    return lambda line=WAIT: stall_at(harness.report(process.write(tmp_path)), line)


def test_a_copy_is_split_into_the_kernel_and_its_own_transfer(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS, site=10, grid=(64, 2, 1), block=(1, 1, 1))
    process.copy(2 * MS, 50 * MS + OWN, site=WAIT)
    copy = stall()
    assert (copy["call"], copy["count"], copy["total_ns"]) == ("cuMemcpyDtoH", 1, 48 * MS + OWN)
    assert shares(copy) == exactly({"slow": 48 * MS, "transfer": OWN})
    kernel = cause_of(copy, "slow")
    assert harness.is_at(kernel["site"], "a.py", 10)
    assert (kernel["geometry"]["grid"], kernel["geometry"]["block"]) == ([64, 2, 1], [1, 1, 1])
    assert (kernel["estimated"], kernel["ambiguous"], kernel["why"]) == (False, False, None)


def test_kernel_names_are_demangled(process, stall):
    process.launch("_Z11move_bodiesP4Bodyi", 1 * MS, ends=50 * MS)
    process.sync_stream(2 * MS, 50 * MS + OWN, site=WAIT)
    assert cause_of(stall(), "kernel")["name"] == "move_bodies(Body*, int)"


def test_kernels_in_a_row_share_the_wait_and_a_finished_one_gets_none(process, stall):
    for number, (name, end) in enumerate([("over", 8), ("begun", 20), ("last", 50)], 1):
        process.launch(name, number * MS, ends=end * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall()) == exactly({"begun": 10 * MS, "last": 30 * MS, "driver": OWN})


def test_a_kernel_launched_after_the_wait_began_is_not_awaited(process, stall):
    process.launch("before", 1 * MS, ends=20 * MS)
    process.record_event(1, 2 * MS)
    process.sync_event(1, 3 * MS, 20 * MS + OWN, site=WAIT)
    process.launch("after", 4 * MS, ends=20 * MS + 2 * US, thread=process.thread())
    assert shares(stall()) == exactly({"before": 17 * MS, "driver": OWN})


def test_overlap_is_contention_and_not_cause(process, stall):
    process.launch("beside", 1 * MS, ends=30 * MS, stream=process.stream(), site=9)
    process.launch("elsewhere", 2 * MS, ends=31 * MS, stream=process.context(device=1).legacy)
    process.launch("awaited", 3 * MS, ends=50 * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    wait = stall()
    assert shares(wait) == exactly({"awaited": 40 * MS, "driver": OWN})
    (rival,) = cause_of(wait, "awaited")["contended_with"]
    assert (rival["name"], rival["site"]["line"], rival["ns"]) == ("beside", 9, exactly(20 * MS))


def test_a_context_wait_follows_only_the_stream_that_ended_last(process, stall):
    winner = process.stream()
    process.launch("first", 1 * MS, ends=45 * MS, stream=winner)
    process.launch("loser", 2 * MS, ends=49 * MS, stream=process.stream())
    process.launch("second", 3 * MS, ends=50 * MS, stream=winner)
    process.launch("other_context", 4 * MS, ends=50 * MS + US, stream=process.context().legacy)
    process.sync_context(10 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall()) == exactly({"first": 35 * MS, "second": 5 * MS, "driver": OWN})


def test_a_wait_passes_through_the_recording_of_an_event_that_it_saw(process, stall):
    producer, consumer = process.stream(), process.stream()
    process.launch("produce", 1 * MS, ends=30 * MS, stream=producer)
    process.record_event(1, 2 * MS, stream=producer, site=31)
    process.launch("early", 3 * MS, ends=20 * MS, stream=consumer)
    process.wait_event(1, 4 * MS, stream=consumer)
    process.launch("later", 5 * MS, ends=35 * MS, stream=producer)
    process.record_event(1, 6 * MS, stream=producer, site=32)
    process.launch("consume", 7 * MS, ends=50 * MS, stream=consumer)
    process.sync_stream(10 * MS, 50 * MS + OWN, stream=consumer, site=WAIT)
    wait = stall()
    assert shares(wait) == exactly({"produce": 20 * MS, "consume": 20 * MS, "driver": OWN})
    assert cause_of(wait, "produce")["why"] == "through the event recorded at a.py:31"
    assert cause_of(wait, "consume")["why"] is None


def test_a_destroyed_event_does_not_haunt_the_next_with_its_handle(process, stall):
    process.launch("slow", 1 * MS, ends=10 * MS + 3 * US)
    recorded = process.record_event(1, 2 * MS)
    process.call("cuEventDestroy", 3 * MS, detail=recorded.detail)
    process.sync_event(1, 10 * MS, site=WAIT)
    assert shares(stall()).keys() == {"driver"}


def test_an_event_of_another_process_is_external(process, stall):
    process.sync_event(1, 10 * MS, 50 * MS, flags=CallFlag.SHARED_EVENT, site=WAIT)
    assert shares(stall())["external"] > 39.9 * MS


@pytest.mark.parametrize("kind", [StreamKind.BLOCKING, StreamKind.PER_THREAD])
def test_the_legacy_stream_joins_blocking_streams_only(process, stall, kind):
    process.launch("joined", 1 * MS, ends=50 * MS, stream=process.stream(kind, driver_id=7))
    process.launch("apart", 2 * MS, ends=50 * MS + US, stream=process.stream())
    process.copy(10 * MS, 50 * MS + OWN, site=WAIT)
    copy = stall()
    assert shares(copy) == exactly({"joined": 40 * MS, "transfer": OWN})
    assert cause_of(copy, "joined")["why"].startswith("the legacy stream joins ")
    if kind is StreamKind.BLOCKING:
        assert cause_of(copy, "joined")["why"] == "the legacy stream joins stream 7"


def test_an_event_record_in_the_legacy_stream_links_two_blocking_streams(process, stall):
    one, other = process.stream(StreamKind.BLOCKING), process.stream(StreamKind.BLOCKING)
    process.launch("upstream", 1 * MS, ends=30 * MS, stream=one)
    process.record_event(1, 2 * MS)
    process.launch("downstream", 3 * MS, ends=50 * MS, stream=other)
    process.sync_stream(10 * MS, 50 * MS + OWN, stream=other, site=WAIT)
    assert shares(stall()) == exactly({"upstream": 20 * MS, "downstream": 20 * MS, "driver": OWN})


def test_a_free_waits_for_the_whole_device(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS, stream=process.stream(), thread=process.thread())
    process.free(10 * MS, 50 * MS + OWN, site=WAIT)
    free = stall()
    assert shares(free) == exactly({"slow": 40 * MS, "driver": OWN})
    assert cause_of(free, "slow")["why"] == "cuMemFree waits for the whole device"


def test_a_free_that_returned_before_the_last_kernel_waited_for_none(process, stall):
    process.launch("ended_meanwhile", 1 * MS, ends=10 * MS + 200 * US)
    process.launch("still_running", 2 * MS, ends=50 * MS, stream=process.stream())
    process.free(10 * MS, 10 * MS + 210 * US, site=WAIT)
    assert shares(stall()) == {"driver": 210 * US}


def test_a_call_of_its_usual_length_did_not_wait_for_what_ended_in_it(process, stall):
    for number in range(1, 40):
        process.free(number * MS, number * MS + 300 * US, site=WAIT)
    process.launch("coincidence", 40 * MS, ends=50 * MS + 290 * US)
    process.free(50 * MS, 50 * MS + 300 * US, site=WAIT)
    assert shares(stall()) == {"driver": 40 * 300 * US}


def test_an_async_copy_from_pageable_memory_may_or_may_not_wait(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.copy(2 * MS, ends=50 * MS + US, site=49, **FROM_PAGEABLE)
    process.copy(10 * MS, 53 * MS, size=16 << 20, ends=54 * MS, site=WAIT, **FROM_PAGEABLE)
    assert shares(stall(49)).keys() <= {"transfer", "driver"}
    assert shares(stall()) == exactly({"slow": 40 * MS, "copy": US, "transfer": 3 * MS - US})


def test_an_allocation_never_waits_for_a_kernel(process, stall):
    process.launch("coincidence", 1 * MS, ends=12 * MS)
    process.call("cuMemHostAlloc", 10 * MS, 12 * MS + OWN, site=WAIT)
    assert "coincidence" not in shares(stall())


@pytest.mark.parametrize(("flags", "waits"), [(CallFlag.FIRST_LAUNCH, True), (0, False)])
def test_only_a_first_launch_may_wait_for_the_context(process, stall, flags, waits):
    process.launch("slow", 1 * MS, ends=50 * MS, stream=process.stream())
    process.launch("new", 10 * MS, 50 * MS + OWN, ends=51 * MS, flags=flags, site=WAIT)
    assert shares(stall()).get("slow", 0) == exactly(40 * MS if waits else 0)


def test_a_launch_into_a_full_queue_waits_for_the_oldest_operation(process, stall):
    process.launch("oldest", 1 * MS, ends=50 * MS)
    for number in range(1020):
        process.launch("queued", 2 * MS + number * 6 * US, ends=60 * MS + number * 10 * US)
    process.launch("blocked", 10 * MS, 50 * MS + OWN, ends=80 * MS, site=WAIT)
    launch = stall()
    assert shares(launch) == exactly({"oldest": 40 * MS, "driver": OWN})
    assert cause_of(launch, "oldest")["why"] == "the launch queue was full"


def test_a_slow_launch_into_a_short_queue_is_not_a_wait(process, stall):
    process.launch("oldest", 1 * MS, ends=50 * MS)
    process.launch("queued", 2 * MS, ends=60 * MS)
    process.launch("slow_call", 10 * MS, 50 * MS + OWN, ends=80 * MS, site=WAIT)
    assert shares(stall()).keys() <= {"driver", "unexplained"}


def test_each_kind_of_operation_is_its_own_kind_of_cause(process, stall):
    process.graph(["_Z1av", "b"], 1 * MS, ends=11 * MS, site=11)
    pinned = {"destination": Memory.PINNED, "synchronous": False}
    process.copy(2 * MS, size=1 << 20, ends=13 * MS, site=12, **pinned)
    process.callback(3 * MS, ends=16 * MS, site=13)
    process.wait_value(4 * MS, ends=20 * MS, site=14)
    process.sync_stream(10 * MS, 20 * MS + OWN, site=WAIT)
    wait = stall()
    expected = {"graph": 1 * MS, "copy": 2 * MS, "callback": 3 * MS, "external": 4 * MS}
    assert shares(wait) == exactly(expected | {"driver": OWN})
    assert [cause_of(wait, kind)["site"]["line"] for kind in expected] == [11, 12, 13, 14]
    graph, copy = cause_of(wait, "graph"), cause_of(wait, "copy")
    assert (graph["name"], graph["kernels"]) == ("a(); b", ["a()", "b"])
    assert (copy["name"], copy["copies"]["bytes"]) == ("cuMemcpyDtoHAsync", 1 << 20)
    assert cause_of(wait, "external")["name"] == "cuStreamWaitValue32"


@pytest.mark.parametrize("why", [{"result": 1}, {"flags": CallFlag.CAPTURED}])
def test_failed_and_captured_launches_enqueue_nothing(process, stall, why):
    process.launch("never", 1 * MS, site=10, **why)
    process.launch("real", 2 * MS, ends=50 * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall()) == exactly({"real": 40 * MS, "driver": OWN})
    assert stall(10)["failed"] == ("result" in why)


def test_a_captured_event_record_leaves_the_event_as_it_was(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.record_event(1, 2 * MS)
    process.record_event(1, 3 * MS, stream=process.stream(), flags=CallFlag.CAPTURED)
    process.sync_event(1, 10 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall()) == exactly({"slow": 40 * MS, "driver": OWN})


def test_a_failed_wait_does_not_end_what_it_awaited(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.sync_stream(2 * MS, result=400, site=49)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall()) == exactly({"slow": 40 * MS, "driver": OWN})


def test_racing_enqueues_are_ambiguous(process, stall):
    racing = {"return_flags": ReturnFlag.OVERLAPPED}
    process.launch("one", 1 * MS, ends=30 * MS, **racing)
    process.launch("other", 1 * MS + US, ends=40 * MS, thread=process.thread(), **racing)
    process.launch("alone", 2 * MS, ends=50 * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    wait = stall()
    ambiguous = [cause_of(wait, name)["ambiguous"] for name in ("one", "other", "alone")]
    assert ambiguous == [True, True, False]


def test_a_large_copy_is_slow_by_itself(process, stall):
    process.copy(10 * MS, 110 * MS, size=1 << 30, site=WAIT)
    assert shares(stall()) == {"transfer": 100 * MS}


def beside_a_blocked_copy(process, returns):
    theirs = {"stream": process.stream(), "thread": process.thread()}
    process.launch("not_awaited", 1 * MS, ends=500 * MS, **theirs)
    process.copy(2 * MS, 500 * MS + OWN, synchronous=False, site=20, **theirs)
    process.copy(10 * MS, returns, site=WAIT)


def test_a_small_copy_that_returns_with_another_threads_was_held_by_it(process, stall):
    beside_a_blocked_copy(process, returns=500 * MS + 2 * OWN)
    copy = stall()
    assert shares(copy).keys() == {"transfer", "thread"}
    holder = cause_of(copy, "thread")
    assert (holder["name"], holder["site"]["line"]) == ("cuMemcpyDtoHAsync", 20)
    assert holder["ns"] > 480 * MS


def test_one_that_returns_long_before_is_unexplained_and_names_a_suspect(process, stall):
    beside_a_blocked_copy(process, returns=200 * MS)
    copy = stall()
    assert shares(copy).keys() == {"transfer", "unexplained"}
    suspect = cause_of(copy, "unexplained")["suspects"][0]
    assert (suspect["name"], suspect["site"]["line"]) == ("cuMemcpyDtoHAsync", 20)


def test_a_polling_loop_is_one_wait_and_a_watchdog_is_background(process, tmp_path):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.record_event(1, 2 * MS)
    watchdog = process.thread("watchdog")
    process.poll(3 * MS, 50 * MS + OWN, event=1, polls=47, thread=watchdog, site=49)
    process.poll(10 * MS, 50 * MS + OWN, polls=4000, site=WAIT)
    result = harness.report(process.write(tmp_path))
    loop = stall_at(result, WAIT)
    assert (loop["count"], loop["polls"], loop["background"]) == (1, 4000, False)
    assert shares(loop) == exactly({"slow": 40 * MS, "driver": OWN})
    assert stall_at(result, 49)["background"]
    threads = result["processes"][0]["threads"]
    assert [thread["name"] for thread in threads if thread["background"]] == ["watchdog"]


@pytest.mark.parametrize(("polls", "background"), [(4000, False), (4, True)])
def test_an_eager_poller_is_the_one_that_waits_if_nobody_else_does(
    process, stall, polls, background
):
    process.launch("slow", 1 * MS, ends=400 * MS)
    process.poll(3 * MS, 400 * MS + OWN, polls=polls, thread=process.thread(), site=WAIT)
    process.sync_stream(401 * MS, site=51)
    assert stall()["background"] is background


def test_an_interrupt_early_in_a_polling_loop_does_not_split_it(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.poll(10 * MS, 10 * MS + 20 * US, polls=30, result=600, site=WAIT)
    process.poll(10 * MS + 50 * US, 50 * MS + OWN, polls=4000, site=WAIT)
    loop = stall()
    assert (loop["count"], loop["polls"]) == (1, 4030)
    assert shares(loop) == exactly({"slow": 40 * MS, "driver": OWN})


@pytest.mark.parametrize(
    ("first_ns", "gap_ns", "second_ns", "polls"),
    [
        pytest.param(20 * US, 2 * MS, 30 * MS, 4000, id="long work"),
        pytest.param(20 * US, 500 * US, 3 * MS, 4000, id="work that is much of the loop"),
        pytest.param(1 * MS, 30 * US, 30 * MS, 4000, id="a loop that something else ended"),
        pytest.param(20 * US, 30 * US, 30 * MS, 1, id="one slow question"),
    ],
)
def test_work_between_polls_is_no_wait(process, stall, first_ns, gap_ns, second_ns, polls):
    resumed_at = 10 * MS + first_ns + gap_ns
    process.launch("slow", 1 * MS, ends=resumed_at + second_ns - OWN)
    process.poll(10 * MS, 10 * MS + first_ns, polls=30, result=600, site=WAIT)
    process.poll(resumed_at, resumed_at + second_ns, polls=polls, site=WAIT)
    loops = stall()
    assert (loops["count"], loops["total_ns"]) == (2, first_ns + second_ns)


RESUMED = {"return_flags": ReturnFlag.LOOP_RESUMED, "site": WAIT}


def test_a_loop_over_two_streams_waits_for_the_one_that_ends_last(process, stall):
    one, other = process.stream(), process.stream()
    process.launch("short", 1 * MS, ends=20 * MS, stream=one)
    process.launch("long", 2 * MS, ends=50 * MS, stream=other)
    process.poll(10 * MS, 20 * MS + OWN, polls=1000, stream=one, site=WAIT)
    process.poll(20 * MS + 2 * OWN, 50 * MS + OWN, polls=3000, stream=other, **RESUMED)
    loop = stall()
    assert (loop["count"], loop["polls"]) == (1, 4000)
    assert shares(loop) == exactly({"long": 40 * MS, "driver": OWN})


def test_loops_one_after_the_other_each_wait_for_their_own_stream(process, stall):
    one, other = process.stream(), process.stream()
    process.launch("short", 1 * MS, ends=20 * MS, stream=one)
    process.launch("long", 2 * MS, ends=50 * MS, stream=other)
    process.poll(10 * MS, 20 * MS + OWN, polls=1000, stream=one, site=WAIT)
    process.poll(20 * MS + 2 * OWN, 50 * MS + OWN, polls=3000, stream=other, site=WAIT)
    assert shares(stall()) == exactly(
        {"short": 10 * MS, "long": 30 * MS - 2 * OWN, "driver": 2 * OWN}
    )


@pytest.mark.parametrize("sleeps", [True, False])
def test_a_loop_that_also_reads_a_counter_waits_unless_it_works(process, stall, sleeps):
    watched, aside = process.stream(), process.stream()
    process.launch("slow", 1 * MS, ends=50 * MS - OWN, stream=watched)
    for at in range(10 * MS, 50 * MS, 5 * MS):
        later = RESUMED if sleeps and at > 10 * MS else {"site": WAIT}
        process.poll(at, at + OWN, polls=1, result=600, stream=watched, **later)
        process.copy(at + 10 * US, at + 20 * US, stream=aside, synchronous=False, site=51)
    process.poll(50 * MS, 50 * MS + OWN, polls=1, stream=watched, **later)
    waited_ns = shares(stall()).get("slow", 0)
    assert waited_ns == pytest.approx(40 * MS if sleeps else 0, abs=200 * US)


def test_a_polling_loop_that_gave_up_waited_for_the_kernel_then_running(process, stall):
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.poll(10 * MS, 30 * MS, result=600, site=49)
    process.sync_stream(40 * MS, 50 * MS + OWN, site=WAIT)
    assert shares(stall(49))["slow"] > 19.9 * MS
    assert stall(49)["failed"] == 0
    assert shares(stall()) == exactly({"slow": 10 * MS, "driver": OWN})
