"""The examples in the docs, run as they are written."""

import json
import re
import subprocess

import pytest

import dfnode
from dfnode.v1.error_pb2 import ErrorReason
from harness import ROOT


def first_example(page, heading):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("heading", "output"),
    [
        ("Barriers", "['a', 'b'] [array([1, 2, 3], dtype=int32), array([4], dtype=int32)] [1.  0.5]"),
        ("Pipelines", "['s2', 's3'] [2. 3.] 0"),
        ("Jobs", "0 of 1 b'...'"),
    ],
)
def test_python_examples(shared, script, heading, output):
    assert script(first_example("python.md", heading), DFNODE_ENDPOINTS=shared.endpoints).finish() == (
        [output],
        "",
    )


def test_the_grpcurl_example(shared, client):
    *setup, take = (
        first_example("protocol.md", "Plain calls").replace("127.0.0.1:7400", shared.endpoints).splitlines()
    )

    def run(*lines):
        return subprocess.run(
            ["bash", "-ec", "\n".join(lines)], cwd=ROOT, stdout=subprocess.PIPE, check=True
        ).stdout

    run(*setup)
    assert client.barrier("demo").take(1).values[0].tolist() == [[1, 2]]
    client.create_barrier("demo", [dfnode.Spec("int32", 2)]).insert(0, ["a"], [[1, 2]])
    tuples = json.loads(run(setup[0], take))["tuples"]
    assert tuples["keys"] == ["a"]
    assert tuples["values"][0]["data"] in setup[-1]


def test_the_protocol_page_lists_every_reason():
    page = (ROOT / "docs/protocol.md").read_text()
    reasons = [name.removeprefix("ERROR_REASON_") for name, number in ErrorReason.items() if number]
    assert [reason for reason in reasons if f"`{reason}`" not in page] == []
