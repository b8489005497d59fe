"""The lines that captured or added a graph's nodes."""

import re

import harness

SOURCE = harness.SOURCE / "tests/fixtures/programs/graph_origins.c"


def test_each_node_has_the_line_that_made_it(tmp_path):
    run = harness.record(
        tmp_path / "recording", harness.BUILD / "tests/fixtures/programs/graph_origins"
    )
    causes = [c for stall in run.json["stalls"] for c in stall["causes"] if c["kind"] == "graph"]
    nodes = [node for cause in causes for node in cause["nodes"]]
    marked = {
        (name, int(count), number)
        for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
        for count, name in re.findall(r"/\* (\d+) ([\w ]+), \*/", line)
    }
    assert {(node["name"], node["count"], node["origin"]["line"]) for node in nodes} == marked
    captured = {node["name"] for node in nodes if node["origin_kind"] == "captured"}
    assert captured == {"twice", "memset node", "copy node"}
    assert {node["origin_kind"] for node in nodes} == {"captured", "added"}
