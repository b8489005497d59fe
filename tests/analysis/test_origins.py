"""Origins in the analysis and the report: backward kernels, and the nodes of graphs."""

import harness
import pytest
import retention
from harness import MS, US
from synthetic import SCRIPT, Frame, Process, layout
from synthetic.layout import Action, Record
from synthetic.reading import stall_at
from synthetic.things import Graph, Launch, Node

WAIT = 50
ENGINE = (Frame("/env/lib/site-packages/torch/autograd/graph.py", 7, "run_backward"),)


def line(number):
    return (Frame(SCRIPT, number),)


def backward(process, at, forward_lines):
    """One kernel of 10 ms for each, all launched from one stack."""
    for index, number in enumerate(forward_lines):
        ends = at + (index + 1) * 10 * MS
        process.launch("gemm", at + index * 10 * US, ends=ends, site=ENGINE, forward=line(number))
    process.sync_stream(at + 100 * US, ends + 6 * US, site=WAIT)


def ms_by_origin(causes, kind="kernel"):
    return {
        (cause["name"], cause["origin"] and cause["origin"]["line"]): round(cause["ns"] / MS)
        for cause in causes
        if cause["kind"] == kind
    }


def test_one_kernel_from_two_forward_lines_is_two_causes(tmp_path):
    process = Process()
    backward(process, MS, [12, 12, 13, 12])
    result = harness.report(process.write(tmp_path))
    wait = stall_at(result, WAIT)
    assert ms_by_origin(wait["causes"]) == {("gemm", 12): 30, ("gemm", 13): 10}
    assert ms_by_origin(wait["worst"][0]["causes"]) == {("gemm", 12): 30, ("gemm", 13): 10}
    assert wait["causes"][0]["origin_kind"] == "backward"
    assert wait["causes"][0]["site"]["line"] == 7
    assert "chiefly in the backward pass of a.py:12" in result["verdict"]["text"]
    text = harness.execute(harness.STALLBLAME, "report", tmp_path).stdout
    assert "in the backward pass of a.py:13" in text


def launch_graph(process, at, nodes):
    launch = process.graph(["k"], at, ends=at + 40 * MS, site=10, nodes=nodes)
    process.sync_stream(at + 100 * US, at + 40 * MS + 6 * US, site=WAIT)
    return launch


NODES = Graph(
    (
        Node("k", line(20)),
        Node(None, line(20), action=Action.OTHER),
        Node("k", line(21)),
        Node("k", line(21)),
        Node("k", ENGINE, forward=line(21)),
        Node("alone", line(22), flags=0),
        Node("unseen", ()),
    )
)


def rows_of(cause):
    return [
        (
            node["name"],
            node["origin"] and node["origin"]["line"],
            node["origin_kind"],
            node["count"],
        )
        for node in cause["nodes"]
    ]


ROWS = [
    ("k", 21, "captured", 2),
    ("k", 20, "captured", 1),
    ("k", 21, "backward", 1),
    ("alone", 22, "added", 1),
    ("unseen", None, None, 1),
]


def test_a_graph_lists_its_nodes_by_name_and_line(tmp_path):
    process = Process()
    launch_graph(process, MS, NODES)
    result = harness.report(process.write(tmp_path / "recording"))
    assert rows_of(stall_at(result, WAIT)["causes"][0]) == ROWS
    text = harness.execute(harness.STALLBLAME, "report", tmp_path / "recording").stdout
    assert "6 nodes: 2 captured at a.py:21, 1 captured at a.py:20, 1 in the" in " ".join(
        text.split()
    )


def test_a_graph_with_no_nodes_on_record_has_null(tmp_path):
    process = Process()
    launch_graph(process, MS, None)
    assert stall_at(harness.report(process.write(tmp_path)), WAIT)["causes"][0]["nodes"] is None


def nested(inner_flags=1):
    """A child graph's nodes are listed in its place, and numbered after all of its parent's."""
    holder = Node(None, line(19), action=Action.OTHER)
    inner = Node("k", line(21), flags=inner_flags, depth=1)
    return Graph((Node("k", line(20)), holder, inner, Node("k", line(22)), Node("alone", line(23))))


def cousins():
    """The first child's child comes before the second child."""
    holder, inner_holder = (Node(None, line(19), action=Action.OTHER, depth=d) for d in (0, 1))
    deep, shallow = Node("k", line(20), depth=2), Node("k", line(21), depth=1)
    own = Node("k", line(22)), Node("alone", line(23))
    return Graph((holder, inner_holder, deep, holder, shallow, *own))


PAIRED = {("k", 22): 4, ("k", 20): 6, ("k", 21): 10, ("alone", 23): 20}
UNPAIRED = {("k", None): 20, ("alone", 23): 20}


@pytest.mark.parametrize(
    ("graph", "numbers", "expected"),
    [
        (nested(), (3, 1, 5, 4), PAIRED),
        (nested(), (7, 2, 40, 9), PAIRED),
        (cousins(), (3, 6, 7, 4), PAIRED),
        # Otherwise only a name that comes from one line tells.
        (nested(), (0, 0, 0, 0), UNPAIRED),
        (nested(), (3, 3, 5, 4), UNPAIRED),
        (nested(inner_flags=2), (3, 1, 5, 4), UNPAIRED),
        (Graph((*nested().nodes, Node("k", line(24)))), (3, 1, 5, 4), UNPAIRED),
    ],
)
def test_cupti_gives_each_nodes_time_to_its_line(tmp_path, graph, numbers, expected):
    process = Process()
    process.use_cupti()
    launch = launch_graph(process, MS, graph)
    runs = [("k", 1, 5), ("k", 5, 11), ("k", 11, 21), ("alone", 21, 41)]
    for number, (name, start, end) in zip(numbers, runs, strict=True):
        process.activity(launch, start * MS + 9 * US, end * MS, name=name, node=number)
    result = harness.report(process.write(tmp_path))
    assert ms_by_origin(stall_at(result, WAIT)["causes"]) == expected
    assert ms_by_origin(row | {"ns": row["total_ns"]} for row in result["kernels"]) == expected


def test_advice_on_a_node_names_the_line_that_captured_it(tmp_path):
    process = Process()
    process.use_cupti()
    for at in range(MS, 500 * MS, 50 * MS):
        launch = launch_graph(process, at, NODES)
        process.activity(launch, at + 10 * US, at + 40 * MS, name=Launch("alone", grid=(1, 1, 1)))
    findings = harness.report(process.write(tmp_path))["findings"]
    assert [f["site"]["line"] for f in findings if f["rule"] == "small-launch"] == [22]


def test_origins_outlive_the_segments_that_defined_them(tmp_path):
    process = Process()
    for at in range(MS, 40_000 * MS, 100 * MS):
        backward(process, at, [12, 13])
        launch_graph(process, at + 50 * MS, NODES)
    source = process.write(tmp_path / "source", segment_bytes=retention.TINY_SEGMENT_BYTES)
    folder = retention.feed(source, tmp_path / "kept").folder
    assert list(folder.glob("*.head.zst"))
    for flags in ([], ["--last", "300ms"]):
        causes = stall_at(harness.report(*flags, folder), WAIT)["causes"]
        assert set(ms_by_origin(causes)) == {("gemm", 12), ("gemm", 13)}
        assert [rows_of(cause) for cause in causes if cause["kind"] == "graph"] == [ROWS]


def graph_record(*fields, node=(0, 0, 0, 0, 0, 0)):
    return layout.pack(Record.GRAPH, *fields, tail=layout.GRAPH_NODE.pack(*node))


def graph_launch(graph, forward=0):
    flags = layout.CallFlag.BACKWARD if forward else 0
    subject = layout.SUBJECT_DETAIL.pack(graph, 0, 0, 0)
    return layout.pack(Record.CALL, 1, 1 << 50, 0, 0, forward, 1, flags, tail=subject)


@pytest.mark.parametrize(
    ("records", "problem"),
    [
        ([graph_record(1, 0, 1, 1), graph_record(2, 1, 1, 0), graph_launch(2, forward=1)], None),
        ([graph_record(2, 0, 1, 0)], "out of order"),
        ([graph_record(1, 0, 2, 0)], "a graph has a bad length"),
        ([graph_record(1, 1, 1, 0)], "not defined"),
        ([graph_record(1, 0, 1, 0), graph_record(2, 1, 1, 0)], "not defined"),
        ([graph_record(1, 0, 1, 0, node=(99, 0, 0, 1, 0, 0))], "not defined"),
        ([graph_record(1, 0, 1, 0, node=(0, 99, 0, 1, 0, 0))], "not defined"),
        ([graph_record(1, 0, 1, 0, node=(0, 0, 99, 1, 0, 0))], "not defined"),
        ([graph_record(1, 0, 1, 1), graph_launch(1)], "not defined"),
        ([graph_launch(1)], "not defined"),
        ([graph_launch(0, forward=99)], "not defined"),
        ([layout.pack(Record.STACK, 2, 0, 0, tail=(1).to_bytes(8, "little"))], None),
        ([layout.pack(Record.STACK, 2, 0, 0, tail=(2).to_bytes(8, "little"))], "not defined"),
    ],
)
def test_the_reader_checks_what_origins_refer_to(tmp_path, records, problem):
    process = Process()
    process.graph(["k"], MS, ends=2 * MS)
    process.verbatim(b"".join(records), 3 * MS)
    done = harness.execute(harness.STALLBLAME, "report", process.write(tmp_path))
    assert problem in done.stderr if problem else done.returncode == 0
