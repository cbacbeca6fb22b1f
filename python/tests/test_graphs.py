import json
import threading

import numpy as np
import pytest

import dfnode
from dfnode import GraphNode
from harness import Cluster, eventually
from test_docs import first_example


def test_the_example_in_the_docs(shared, script):
    example = script(first_example("graphs.md", "Python"), DFNODE_ENDPOINTS=shared.endpoints)
    assert example.finish() == (["0.95 promoted", "0.5 rejected"], "")


def test_claims_carry_values_and_end_once(client, name):
    nodes = [GraphNode("a", source="f.py:1"), GraphNode("b", inputs=("a",), op="sum")]
    graph = client.create_graph(name, nodes, record_metadata=True)
    a = graph.claim(worker="w")
    with pytest.raises(dfnode.DeadlineExceededError, match="1 started"):
        graph.claim(timeout=0.05)
    with pytest.raises(dfnode.InvalidArgumentError, match="list of values"):
        a.complete(np.ones((2, 2)))
    [started] = graph.nodes("started")
    assert (started.node, started.claim.worker, started.claim.attempt) == (nodes[0], "w", 1)
    assert started.claim.expires_in > started.claim.age > 0
    assert graph.node("b").claim is graph.info().failure is None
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
        (GraphNode("a", inputs=["a"], source="f.py:1"), r"f\.py:1.*cycle"),
        (GraphNode("a", inputs="ab"), "must be a list"),
        (GraphNode("a", "swich"), "not one of task, switch, merge"),
    ]:
        with pytest.raises(dfnode.InvalidArgumentError, match=text):
            client.add_function(name, [node])
    with pytest.raises(TypeError, match="max_attempt"):
        client.create_graph(name, [], max_attempt=1)
    assert client.functions(name) == client.graphs(name) == []


def test_work_spends_attempts_on_exceptions(client, name):
    graph = client.create_graph(name, [GraphNode("a")], max_attempts=2)
    with pytest.raises(dfnode.GraphFailedError, match=r"ZeroDivisionError.*attempt 2 of 2"):
        graph.work(lambda _: 1 / 0)
    failure = graph.info().failure
    assert failure.node == "a"
    assert "ZeroDivisionError" in failure.message


def test_a_failure_stops_the_calls_of_the_other_workers(client, name):
    graph, met = client.create_graph(name, [GraphNode("sender"), GraphNode("receiver")]), []
    sender = graph.claim()

    def receive(_):
        sender.fail("broken")
        try:
            graph.receive("never sent", timeout=60)
        except dfnode.Error as error:
            met.append(type(error))

    for call in (lambda: graph.work(receive, lease=4), graph.wait):
        with pytest.raises(dfnode.GraphFailedError, match="broken"):
            call()
    assert met == [dfnode.GraphFailedError]


def test_a_claim_that_is_cut_off_says_so(link, name):
    with dfnode.Client([link.address]) as client:
        graph, met = client.create_graph(name, [GraphNode("a")], max_attempts=1), []

        def doubts(claim):
            try:
                claim.check()
            except dfnode.LeaseLostError as error:
                met.append(str(error))
            return met

        def run(claim):
            claim.check()
            link.cut()
            eventually(lambda: doubts(claim))
            link.heal()

        with pytest.raises(dfnode.GraphFailedError):
            graph.work(run, lease=2)
    assert "not extended in time" in met[0]


def test_work_waits_for_room(binary, tmp_path):
    with Cluster(binary, tmp_path, 1) as cluster, dfnode.Client(cluster.endpoints) as client:
        full = client.create_graph("full", [GraphNode("a")], max_attempts=1, arguments=["x" * 5000])
        oversized = client.create_graph("oversized", [GraphNode("a")], max_attempts=1)

        def fill_for_a_while():
            cluster.cli("limits", "set", "--state-bytes", "1")
            freeing = threading.Timer(0.3, cluster.cli, ["limits", "set", "--state-bytes", "1000000"])
            cluster.callback(freeing.join)
            freeing.start()

        def run(claim):
            fill_for_a_while()
            claim.complete([1])

        fill_for_a_while()
        full.work(run)
        with pytest.raises(dfnode.GraphFailedError, match="LimitError"):
            oversized.work(lambda claim: claim.complete(["x" * 70_000]))


def test_a_step_runs_on_a_custom_device_and_goes_with_its_owner(client, name):
    client.add_function(name, [GraphNode("a", device="sim")])
    assert [(f.name, f.nodes) for f in client.functions(name)] == [(name, 1)]
    assert client.find_function(name) == [GraphNode("a", device="sim")]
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
