"""harness.report holds every report to the schema. These show that the schema can object."""

import copy
import json

import harness
import pytest
from harness import MS
from synthetic import Process


@pytest.fixture(scope="module")
def validator():
    return harness.schema_validator() or pytest.skip("needs jsonschema-rs")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    process = Process()
    process.launch("slow", at=1 * MS, ends=50 * MS, range="step")
    process.copy(at=2 * MS, until=51 * MS, range="step")
    process.launch("endless", at=52 * MS)
    process.sync_stream(at=53 * MS, until=None)
    process.heartbeat(at=90 * MS)
    return harness.report("--stacks", process.write(tmp_path_factory.mktemp("rec"), end=None))


def objects_in(value, key=None):
    """But for a finding's figures, whose names depend on its rule."""
    if isinstance(value, dict) and key != "figures":
        yield value
        for name, member in value.items():
            yield from objects_in(member, name)
    elif isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def test_no_object_may_gain_lose_or_mistype_a_field(validator, report):
    report = copy.deepcopy(report)
    objects = list(objects_in(report))
    assert len(objects) > 30
    for members in objects:
        members["surprise"] = 1
        assert not validator.is_valid(report), members
        del members["surprise"]
        for name, value in list(members.items()):
            del members[name]
            assert not validator.is_valid(report), name
            members[name] = [[]] if value is None else 1 if isinstance(value, str) else "1"
            assert not validator.is_valid(report), name
            members[name] = value
    validator.validate(report)


@pytest.mark.parametrize(
    ("name", "value"), [("kind", "magic"), ("kind", None), ("ns", -1), ("ns", 0.5), ("ns", None)]
)
def test_values_are_checked(validator, report, name, value):
    report = copy.deepcopy(report)
    report["stalls"][0]["causes"][0][name] = value
    assert not validator.is_valid(report)


def test_the_schema_is_saved_and_takes_no_recording(tmp_path):
    path = tmp_path / "schema.json"
    assert harness.execute(harness.STALLBLAME, "report", "--schema", "-o", path).returncode == 0
    assert "stalls" in json.loads(path.read_text())["required"]
    assert harness.execute(harness.STALLBLAME, "report", "--schema", tmp_path).returncode == 2
