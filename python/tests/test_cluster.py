import pytest

import dfnode


def test_an_operator_administers_a_cluster(cluster, connect, tmp_path):
    client = connect(cluster.endpoints)
    operator, store = client.cluster(), client.job("j").store()
    store.set("k", "saved")
    first = operator.status().leader
    assert operator.transfer_leader() not in ("", first)

    operator.set_limits(objects=77)
    assert [limits.objects for limits in operator.limits()] == [77, 1]

    operator.save_snapshot(tmp_path / "backup")
    store.set("k", "later")
    with pytest.raises(dfnode.ConflictError):
        operator.restore_snapshot(tmp_path / "backup")
    with pytest.raises(dfnode.InvalidArgumentError, match="absent"):
        operator.restore_snapshot(tmp_path / "absent")
    operator.restore_snapshot(tmp_path / "backup", force=True)
    assert store.get("k") == b"saved"

    with pytest.raises(dfnode.NotFoundError):
        operator.remove_member("nobody")
    staying = [node for node in operator.status().nodes if node.id != first]
    operator.remove_member(first)
    for node in staying:  # a status is one node's view, and the removed one may not have heard yet
        seen = connect(node.address).cluster().status().nodes
        assert [other.id for other in seen] == [other.id for other in staying]


def test_watches_follow_changes(client, barrier, name):
    changes = barrier.watch()
    assert next(changes).ready == 0
    barrier.insert(0, ["a"], [1])
    assert next(changes).ready == 1

    graph = client.create_graph(name, [dfnode.GraphNode("a")])
    graphs = graph.watch()
    before = next(graphs)
    graph.claim().complete()
    assert next(graphs) != before

    job = client.job(name)
    with job.join(roles={"chief": 1, "ps": ["h:1"]}, role="chief"):
        jobs = job.watch()
        assert next(jobs).state == "forming"
        with job.join(role="ps", rank=0):
            assert next(jobs).size == 2


def test_a_rendezvous_hands_over_a_tensor(client, name):
    rendezvous = client.job(name).store().rendezvous()
    rendezvous.send("k", [1, 2])
    assert rendezvous.receive("k").tolist() == [1, 2]
    rendezvous.abort("no more")
    with pytest.raises(dfnode.RendezvousAbortedError):
        rendezvous.send("other", 1)
    rendezvous.reset()
    rendezvous.send("k", 3)
    assert rendezvous.receive("k") == 3
