import threading

import pytest

import dfnode
from dfnode import Spec
from dfnode._credentials import Keys
from dfnode._dial import Stream
from dfnode.v1.stream_pb2 import StreamRequest
from harness import Cluster, Link, eventually


@pytest.mark.parametrize(("harm", "heal"), [("kill", "start"), ("freeze", "thaw")])
def test_losing_leaders_repeats_and_drops_nothing(cluster, connect, pool, harm, heal):
    barrier = connect(cluster.endpoints).create_barrier("b", [Spec("int64")])
    stop, taken = threading.Event(), []

    def produce(thread):
        sent = []
        while not stop.is_set():
            sent.append(f"{thread}-{len(sent)}")
            barrier.insert(0, sent[-1:], [0])
        return sent

    def consume():
        for batch in barrier.batches(3):
            taken.extend(batch.keys)

    def progress():
        goal = len(taken) + 60
        eventually(lambda: len(taken) > goal)

    producers = [pool.submit(produce, thread) for thread in range(4)]
    consumers = [pool.submit(consume) for _ in range(2)]
    for _ in range(2):
        progress()
        leader = cluster.leader()
        getattr(leader, harm)()
        progress()
        getattr(leader, heal)()
        eventually(lambda leader=leader: connect(leader.address).barriers())
    stop.set()
    sent = [key for producer in producers for key in producer.result()]
    barrier.close()
    for consumer in consumers:
        consumer.result()
    assert sorted(taken) == sorted(sent)


def test_waits_keep_their_places_in_line(cluster, connect, pool):
    barrier = connect(cluster.endpoints).create_barrier("b", [Spec("int64")])
    takes = []
    for _ in range(4):
        takes.append(pool.submit(connect(cluster.endpoints).barrier("b").take, 1))
        eventually(lambda: barrier.info().waiting_takes == len(takes))
    cluster.leader().kill()
    barrier.insert(0, list("abcd"), range(4))
    assert [take.result().keys for take in takes] == [["a"], ["b"], ["c"], ["d"]]


def test_a_lost_reply_comes_through_another_node(request, shared, link, connect, barrier, pool):
    spare = Link(shared.addresses[0])
    request.addfinalizer(spare.close)
    spare.cut()
    take = pool.submit(connect([spare.address, link.address]).barrier(barrier.name).take, 1)
    eventually(lambda: barrier.info().waiting_takes)
    link.cut()
    barrier.insert(0, ["a", "b"], [1, 2])
    spare.heal()
    assert take.result().keys == ["a"]
    assert barrier.info().ready == 1


@pytest.mark.parametrize("lost", ["requests", "replies"])
def test_an_unknown_outcome_is_resumed_and_acts_once(link, connect, barrier, lost):
    remote = connect(link.address).barrier(barrier.name)
    remote.insert(0, ["first"], [0])
    setattr(link, lost, False)
    with pytest.raises(dfnode.OutcomeUnknownError) as unknown:
        remote.insert(0, ["a"], [1], timeout=0)
    with pytest.raises(dfnode.OutcomeUnknownError):
        unknown.value.resume(timeout=0)
    link.heal()
    assert unknown.value.resume() == unknown.value.resume() == 0
    assert barrier.take(5, max_wait=0).keys == ["first", "a"]


@pytest.mark.parametrize("way", ["resume", "take", "recover"])
def test_a_take_of_unknown_outcome_keeps_its_tuples(link, connect, barrier, way):
    remote = connect(link.address).barrier(barrier.name)
    remote.insert(0, ["a", "b"], [1, 2])
    link.replies = False
    with pytest.raises(dfnode.OutcomeUnknownError) as unknown:
        remote.take(1, timeout=0)
    link.heal()
    ways = {
        "resume": unknown.value.resume,
        "take": lambda: remote.take(1),
        "recover": lambda: remote.recover()[0],
    }
    assert ways[way]().keys == ["a"]
    assert remote.recover() == []
    assert remote.take(1).keys == ["b"]


def test_a_client_whose_caller_id_is_gone_starts_afresh(shared, client, barrier):
    # Ending the ID from outside does what five minutes of silence would.
    stream = Stream(shared.addresses[0], Keys(dfnode.Credentials()))
    stream.send(StreamRequest(caller=client._session.caller._ledger.caller, unregister=True))
    eventually(lambda: stream.receive().unregistered)
    stream.close()
    barrier.insert(0, ["a"], [1])
    assert barrier.take(5, max_wait=0).keys == ["a"]


def test_a_refused_registration_fails_the_write_and_is_tried_again(binary, tmp_path, connect):
    with Cluster(binary, tmp_path, 1) as cluster:
        cluster.cli("limits", "set", "--callers", "16")
        *others, late = (connect(cluster.endpoints) for _ in range(17))
        for other in others:
            other.create_barrier("a", [Spec("bool")])
        with pytest.raises(dfnode.LimitError, match="max_callers"):
            late.create_barrier("b", [Spec("bool")])
        assert [info.name for info in late.barriers()] == ["a"]
        others[0].close()
        assert late.create_barrier("b", [Spec("bool")]).info().name == "b"


def test_an_outage_is_named_and_outlasted(cluster, connect, pool, caplog):
    client = connect(cluster.endpoints)
    for node in cluster.nodes[1:]:
        node.kill()

    def no_quorum():
        try:
            client.barriers(timeout=0)
        except dfnode.DeadlineExceededError as error:
            return isinstance(error, dfnode.NoQuorumError)

    eventually(no_quorum)
    cluster.nodes[0].kill()
    with pytest.raises(dfnode.UnreachableError, match=f"{cluster.addresses[0]}: .*refused.*took no effect"):
        connect(cluster.endpoints).create_barrier("never", [Spec("bool")], timeout=1)
    created = pool.submit(client.create_barrier, "b", [Spec("bool")])
    eventually(lambda: "waiting for the cluster" in caplog.text)
    for node in cluster.nodes:
        node.start()
    created.result()
    assert [info.name for info in client.barriers()] == ["b"]
