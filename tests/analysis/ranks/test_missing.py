"""Which collective a job hangs in, and where the absent ranks are."""

import json

import pytest
from rank_reports import absent, report, text
from synthetic.jobs import MS, play
from synthetic.nccl import Kind

STUCK, KERNEL, FIRST, SECOND, WAIT = 11, 20, 30, 31, 40
KILLED = 5000 * MS
GOOD_STEPS = 3


def hanging(odd_rank, instead, pairs=False):
    """After a few steps one rank does something else, and then goes on."""

    def program(rank):
        for step in range(GOOD_STEPS + 2):
            rank.host(MS, 10)
            if (rank.number, step) == (odd_rank, GOOD_STEPS):
                instead(rank)
            rank.kernel("step", 2 * MS, KERNEL)
            if pairs:
                rank.collective(SECOND, [rank.number & 2, rank.number | 1])
            rank.collective(FIRST)
            rank.synchronize(WAIT)

    return program


def sleep_for_ever(rank):
    rank.host(KILLED, STUCK)
    rank.die()


def test_a_rank_that_never_joins_is_placed(tmp_path):
    result = report(play(hanging(2, sleep_for_ever), 4, tmp_path, killed=KILLED))
    (missing,) = result["missing"]
    assert (missing["name"], missing["site"]["line"]) == ("AllReduce", FIRST)
    assert (missing["sequence"], missing["arrived"]) == (GOOD_STEPS + 1, [0, 1, 3])
    assert absent(missing) == {2: ("host", "sleep", STUCK)}
    assert missing["for_ns"] == pytest.approx(KILLED, rel=0.02)
    assert (result["verdict"]["kind"], result["verdict"]["site"]["line"]) == ("hang", STUCK)
    assert "rank 2 never joined, and was sleeping at" in result["verdict"]["text"]
    assert text(tmp_path).startswith(result["verdict"]["text"])

    (tmp_path / "saved.json").write_text(json.dumps(result))
    assert report(tmp_path / "saved.json") == result


def test_the_collective_that_the_others_wait_behind_comes_first(tmp_path):
    result = report(play(hanging(2, sleep_for_ever, pairs=True), 4, tmp_path, killed=KILLED))
    pair, world = result["missing"]
    assert (pair["arrived"], absent(pair)) == ([3], {2: ("host", "sleep", STUCK)})
    assert world["arrived"] == [0, 1]
    assert absent(world) == {2: ("host", "sleep", STUCK), 3: ("collective", "kernel", SECOND)}


def test_a_rank_behind_its_own_kernel_has_not_arrived(tmp_path):
    program = hanging(1, lambda rank: rank.kernel("spin", 10 * KILLED, STUCK))
    result = report(play(program, 4, tmp_path, killed=KILLED))
    assert absent(result["missing"][0]) == {1: ("gpu", "kernel", STUCK)}


@pytest.mark.parametrize(("ends", "state"), [("die", "died"), ("exit", "exited")])
def test_a_rank_that_is_gone(tmp_path, ends, state):
    result = report(
        play(hanging(3, lambda rank: getattr(rank, ends)()), 4, tmp_path, killed=KILLED)
    )
    assert [(each["rank"], each["state"]) for each in result["missing"][0]["absent"]] == [
        (3, state)
    ]
    assert f"rank 3 never joined, and had {state}" in result["verdict"]["text"]


def test_a_rank_that_exits_is_named_though_the_others_are_ended_at_once(tmp_path):
    result = report(play(hanging(3, lambda rank: rank.exit()), 4, tmp_path, killed=60 * MS))
    assert [(each["rank"], each["state"]) for each in result["missing"][0]["absent"]] == [
        (3, "exited")
    ]


def test_a_rank_without_files_is_named_and_not_accused(tmp_path):
    result = report(play(hanging(2, sleep_for_ever), 4, tmp_path, killed=KILLED, unrecorded=[2]))
    assert absent(result["missing"][0]) == {2: ("unrecorded", "unknown", None)}
    assert result["verdict"]["kind"] == "hang"
    assert "never joined" not in text(tmp_path)
    assert "rank 2 is not on record" in text(tmp_path)


def test_ranks_that_take_two_communicators_in_opposite_orders(tmp_path):
    def program(rank):
        calls = [(FIRST, [0, 1]), (SECOND, [1, 0])]
        for site, group in calls[::-1] if rank.number else calls:
            rank.collective(site, group)
        rank.synchronize(WAIT)

    result = report(play(program, 2, tmp_path, killed=KILLED))
    found = {each["site"]["line"]: absent(each) for each in result["missing"]}
    assert found == {
        FIRST: {1: ("collective", "kernel", SECOND)},
        SECOND: {0: ("collective", "kernel", FIRST)},
    }


def test_a_receive_whose_send_never_comes(tmp_path):
    def program(rank):
        if rank.number == 2:
            rank.receive(0, FIRST)
            rank.synchronize(WAIT)
        else:
            rank.kernel("step", MS, KERNEL)
            sleep_for_ever(rank)

    (missing,) = report(play(program, 3, tmp_path, killed=KILLED))["missing"]
    assert (missing["name"], missing["arrived"]) == ("Recv", [2])
    assert absent(missing) == {0: ("host", "sleep", STUCK)}


@pytest.mark.parametrize("hangs", [True, False])
@pytest.mark.parametrize(("kind", "size"), [(Kind.ALL_REDUCE, 64), (Kind.ALL_GATHER, 4096)])
def test_ranks_that_disagree_on_a_collective(tmp_path, hangs, kind, size):
    def program(rank):
        for step in range(GOOD_STEPS + 2):
            is_odd = (rank.number, step) == (1, GOOD_STEPS)
            call = {"site": SECOND, "kind": kind, "size": size} if is_odd else {"site": FIRST}
            rank.collective(**call, ns=10 * KILLED if hangs and step == GOOD_STEPS else MS)
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path, killed=KILLED))
    (missing,) = result["missing"]
    assert (missing["sequence"], missing["finished"]) == (GOOD_STEPS + 1, not hangs)
    assert (missing["arrived"], missing["absent"]) == ([0, 1, 2, 3], [])
    calls = [(each["name"], each["bytes"], each["ranks"]) for each in missing["mismatch"]]
    assert calls == [
        ("AllReduce", 4096, [0, 2, 3]),
        (kind.name.title().replace("_", ""), size, [1]),
    ]
    verdict = result["verdict"]
    assert (verdict["kind"], verdict["site"]["line"]) == ("hang" if hangs else "rank", SECOND)


@pytest.mark.parametrize("joins_later", [False, True])
def test_ranks_that_time_out_and_abort(tmp_path, joins_later):
    def program(rank):
        for step in range(GOOD_STEPS + 1):
            if (rank.number, step) == (2, GOOD_STEPS):
                rank.host(3000 * MS, STUCK)
                if not joins_later:
                    break
            rank.collective(FIRST, timeout=1000 * MS)
            rank.synchronize(WAIT)

    result = report(play(program, 3, tmp_path))
    (missing,) = result["missing"]
    assert (missing["aborted"], missing["arrived"]) == (True, [0, 1])
    assert absent(missing) == {2: ("host", "sleep", STUCK)}
    assert missing["for_ns"] == pytest.approx(1000 * MS, rel=0.01)
    assert "gave up" in result["verdict"]["text"]


def test_a_job_that_is_killed_in_good_health_has_nobody_missing(tmp_path):
    def program(rank):
        for _ in range(20):
            rank.kernel("step", (300 if rank.number else 100) * MS, KERNEL)
            rank.collective(FIRST)
            rank.synchronize(WAIT)

    assert report(play(program, 2, tmp_path, killed=3290 * MS))["missing"] == []
