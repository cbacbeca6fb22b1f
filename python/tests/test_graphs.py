import json

import numpy as np
import pytest

import dfnode
from dfnode import Node
from test_docs import first_example


def test_the_example_in_the_docs(shared, script):
    example = script(first_example("graphs.md", "Python"), DFNODE_ENDPOINTS=shared.endpoints)
    assert example.finish() == (["0.95 promoted", "0.5 rejected"], "")


def test_claims_carry_values_and_end_once(client, name):
    nodes = [Node("a", source="f.py:1"), Node("b", inputs=("a",), op="sum")]
    graph = client.create_graph(name, nodes, record_metadata=True)
    a = graph.claim(worker="w")
    with pytest.raises(dfnode.DeadlineExceededError, match="1 started"):
        graph.claim(timeout=0.05)
    with pytest.raises(dfnode.InvalidArgumentError, match="list of values"):
        a.complete(np.ones((2, 2)))
    assert [(s.node, s.worker) for s in graph.nodes("started")] == [(nodes[0], "w")]
    a.complete([np.int16([1, 2]), "text"])
    with pytest.raises(dfnode.LeaseLostError, match=r"f\.py:1"):
        a.complete()
    b = graph.claim()
    numbers, text = b.inputs["a"]
    assert (b.node.op, numbers.dtype, numbers.tolist(), text.item()) == ("sum", np.int16, [1, 2], b"text")
    b.complete()
    graph.wait()
    assert [(g.state, g.counts["completed"]) for g in client.graphs(name)] == [("succeeded", 2)]
    trace = json.loads(json.dumps(graph.trace()))
    assert [(e["name"], e["pid"]) for e in trace["traceEvents"] if e["ph"] == "X"] == [("a", 1), ("b", 2)]


def test_bad_definitions_are_refused(client, name):
    for node, text in [
        (Node("a", inputs=["a"], source="f.py:1"), r"f\.py:1.*cycle"),
        (Node("a", inputs="ab"), "must be a list"),
        (Node("a", "swich"), "not one of task, switch, merge"),
    ]:
        with pytest.raises(dfnode.InvalidArgumentError, match=text):
            client.add_function(name, [node])
    with pytest.raises(TypeError, match="max_attempt"):
        client.create_graph(name, [], max_attempt=1)
    assert client.functions(name) == client.graphs(name) == []


def test_work_spends_attempts_on_exceptions(client, name):
    graph = client.create_graph(name, [Node("a")], max_attempts=2)
    with pytest.raises(dfnode.GraphFailedError, match=r"ZeroDivisionError.*attempt 2 of 2"):
        graph.work(lambda _: 1 / 0)
    assert graph.info().failed_node == "a"


def test_a_step_runs_on_a_custom_device_and_goes_with_its_owner(client, name):
    client.add_function(name, [Node("a", device="sim")])
    assert client.find_function(name) == [Node("a", device="sim")]
    with client.job(name).join(1) as task:
        task.register_device("sim")
        with pytest.raises(dfnode.AlreadyExistsError):
            task.register_device("sim")
        step = client.start_step(name, name, owner=task, log_placement=True)
        client.remove_function(name)
        barrier = client.create_barrier(name, [dfnode.Spec("int64")], step=step.name)
        step.send("k", 1.5)
        assert step.receive("k") == 1.5
        assert step.claim(task=task).device == "sim"
        assert [(e.kind, e.worker) for e in step.events()] == [("placed", task.name)]
    for gone in (step, barrier):
        with pytest.raises(dfnode.NotFoundError):
            gone.info()
