"""In jobs with random groups, delays and clocks, the planted rank is found and no other."""

import random

import pytest
from rank_reports import blamed, report
from synthetic.jobs import MS, play
from synthetic.nccl import Kind

HOST, PLANTED, KERNEL, COLLECTIVE, SEND, WAIT = 10, 11, 20, 30, 35, 40
STEPS = 10
QUICK_SEEDS = 8


def partition(randomness, ranks):
    """Into groups of two or more."""
    ranks = randomness.sample(ranks, len(ranks))
    size = randomness.choice([size for size in range(2, len(ranks) + 1) if len(ranks) % size == 0])
    return [ranks[first : first + size] for first in range(0, len(ranks), size)]


class Job:
    """Pipeline stages, whose ranks meet in random groups after each of a few layers."""

    def __init__(self, seed):
        self.seed = seed
        randomness = random.Random(seed)
        self.stages = randomness.choice([1, 1, 2, 3])
        self.width = randomness.choice([2, 3, 4, 6])
        self.size = self.stages * self.width
        self.layers = [
            {
                "groups": partition(randomness, range(self.width)),
                "ns": randomness.uniform(2, 10) * MS,
                "kind": randomness.choice([Kind.ALL_REDUCE, Kind.ALL_GATHER, Kind.REDUCE_SCATTER]),
                "beside": randomness.random() < 0.3,
            }
            for _ in range(randomness.randint(1, 3))
        ]
        self.has_world = randomness.random() < 0.5
        self.synchronizes = randomness.random() < 0.7
        self.kind = randomness.choice(["sleep", "sleep", "kernel", "kernel", None])
        self.culprit = randomness.randrange(self.size)
        self.layer = randomness.randrange(len(self.layers))
        self.delay_ns = (
            randomness.uniform(2, 5) * sum(each["ns"] for each in self.layers) * self.stages
        )

    def run_layer(self, rank, number, randomness):
        layer = self.layers[number]
        first, place = rank.number - rank.number % self.width, rank.number % self.width
        is_planted = (rank.number, number) == (self.culprit, self.layer)
        if is_planted and self.kind == "sleep":
            rank.host(self.delay_ns, PLANTED)
        if is_planted and self.kind == "kernel":
            rank.kernel("extra", self.delay_ns, PLANTED)
        rank.kernel(f"layer{number}", layer["ns"] * randomness.uniform(0.97, 1.03), KERNEL + number)
        (group,) = (each for each in layer["groups"] if place in each)
        group = [first + member for member in group]
        rank.collective(COLLECTIVE + number, group, layer["kind"], beside=layer["beside"])
        # NCCL runs one communicator's operations in order, whatever their streams.
        if layer["beside"]:
            rank.kernel(f"beside{number}", layer["ns"] / 2, KERNEL + 5 + number)
            rank.join_streams()

    def program(self, rank):
        randomness = random.Random(f"{self.seed} {rank.number}")
        rank.host(randomness.uniform(1, 500) * MS, 1)
        for step in range(STEPS):
            rank.host(randomness.uniform(0.9, 1.1) * MS, HOST)
            if rank.number >= self.width:
                rank.receive(rank.number - self.width, SEND)
            for number in range(len(self.layers)):
                self.run_layer(rank, number, randomness)
            if rank.number + self.width < self.size:
                rank.send(rank.number + self.width, SEND + 1)
            if self.has_world:
                rank.collective(COLLECTIVE + 4)
            # A host that kept its head start would hide its delays in it.
            if self.synchronizes or not step:
                rank.synchronize(WAIT)
        rank.synchronize(WAIT + 1)


@pytest.mark.parametrize(
    "seed",
    [
        seed if seed < QUICK_SEEDS else pytest.param(seed, marks=pytest.mark.slow)
        for seed in range(100)
    ],
)
def test_the_planted_rank_is_found_and_no_other_is_accused(tmp_path, seed):
    job = Job(seed)
    result = report(play(job.program, job.size, tmp_path, seed=seed))
    assert blamed(result) == ({job.culprit: (job.kind, PLANTED)} if job.kind else {}), vars(job)
    assert result["missing"] == []
    for straggler in result["stragglers"]:
        assert straggler["cost_ns"] <= 1.05 * STEPS * job.delay_ns
