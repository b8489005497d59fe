"""Reads what a JSON report says of a job's ranks, and checks what must hold for every job."""

import harness


def report(*arguments):
    result = harness.report(*arguments)
    for straggler in result["stragglers"]:
        assert sum(cause["ns"] for cause in straggler["causes"]) == straggler["cost_ns"]
        assert straggler["cost_ns"] <= straggler["all_cost_ns"] <= straggler["span_ns"]
    for collective in result["collectives"]:
        if collective["operation"]:
            assert collective["wait_ns"] + collective["transfer_ns"] == collective["mean_ns"]
            assert collective["exposed_ns"] <= collective["mean_ns"]
    if table := result["rank_waits"]:
        assert len(table["cells"]) == len(table["rows"]) * len(table["columns"])
        assert {cell["waited_for"] for cell in table["cells"]} <= {None, *blamed(result)}
    return result


def text(*arguments):
    """With its lines joined, so that a phrase is found wherever it wraps."""
    done = harness.execute(harness.STALLBLAME, "report", *arguments)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def place(item):
    return item["kind"], item["site"] and item["site"]["line"]


def blamed(result):
    """The kind and line of each straggler's largest cause, by rank."""
    return {each["rank"]: place(each["causes"][0]) for each in result["stragglers"]}


def absent(missing):
    return {each["rank"]: (each["state"], *place(each)) for each in missing["absent"]}
