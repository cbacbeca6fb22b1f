import pickle

import numpy as np
import pytest

import dfnode
from dfnode import Spec
from harness import eventually


def test_components_join_by_key(client, name):
    barrier = client.create_barrier(name, [Spec("float32", 2), Spec("string")])
    barrier.insert(0, ["a", "b"], [[1, 2], [3, 4]])
    client.barrier(name).insert(1, ["b"], ["dog"])
    [waiting] = barrier.incomplete()
    assert (waiting.key, waiting.missing) == ("a", (1,))
    assert 0 <= waiting.age <= barrier.info().oldest_incomplete_age
    with pytest.raises(dfnode.DuplicateKeyError):
        barrier.insert(0, ["a"], [[0, 0]])
    batch = barrier.take(1)
    assert (batch.keys, batch.indices, batch.deliveries) == (["b"], [0], [1])
    assert [column.tolist() for column in batch.values] == [[[3, 4]], [b"dog"]]
    assert barrier.delete_keys(["a", "z"]) == 1
    assert [(info.name, info.incomplete) for info in client.barriers(name)] == [(name, 0)]


def test_listings_go_through_every_page(client, name):
    barrier = client.create_barrier(name, [Spec("bool"), Spec("bool")])
    keys = [f"{i:04}" for i in range(2500)]
    barrier.insert(1, keys, np.ones(2500, bool))
    assert [(k.index, k.key) for k in barrier.incomplete()] == [(0, key) for key in keys]


def test_names_that_are_missing_or_taken(client, barrier):
    with pytest.raises(dfnode.NotFoundError):
        client.barrier("nothing").take(1)
    with pytest.raises(dfnode.AlreadyExistsError):
        client.create_barrier(barrier.name, [Spec("int32")])


@pytest.mark.parametrize(
    "misuse",
    [
        lambda b: b.insert(0, "ab", [1, 2]),
        lambda b: b.insert(0, ["a"], 1),
        lambda b: b.insert(0, ["a"], np.array(1)),
        lambda b: b.insert(0, ["a"], [1, 2]),
        lambda b: b.insert(-1, ["a"], [1]),
        lambda b: b.insert(1, ["a"], [1]),
        lambda b: b.take(1, lease=0),
        lambda b: b.take(1, max_wait=-1),
        lambda b: b.take(1, timeout=float("nan")),
        lambda b: b.take(-1),
        lambda b: b.batches(0),
    ],
)
def test_bad_input_is_refused(barrier, misuse):
    with pytest.raises(dfnode.InvalidArgumentError):
        misuse(barrier)


@pytest.mark.parametrize("endpoints", ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "unix:///a:1", []])
def test_bad_endpoints_are_refused(endpoints):
    with pytest.raises(dfnode.InvalidArgumentError, match="endpoint"):
        dfnode.Client(endpoints)


def test_large_values_pass_up_to_the_request_limit(client, name):
    barrier = client.create_barrier(name, [Spec("uint8", (None,))])
    with pytest.raises(dfnode.LimitError, match="request limit"):
        barrier.insert(0, ["a"], [np.zeros(18 << 20, "uint8")])
    value = np.random.default_rng(1).integers(256, size=16 << 20, dtype="uint8")
    barrier.insert(0, ["a"], [value])
    assert np.array_equal(barrier.take(1).values[0][0], value)


def test_a_take_that_times_out_consumes_nothing(barrier):
    barrier.insert(0, ["a"], [1])
    for timeout in 0, 0.05:
        with pytest.raises(TimeoutError):
            barrier.take(2, timeout=timeout)
    assert barrier.take(1, timeout=0).keys == ["a"]
    empty = barrier.take(1, max_wait=0, lease=1)
    assert (len(empty), empty.values[0].shape) == (0, (0,))
    empty.lease.ack()


def test_batches_go_on_until_closed_and_drained(barrier, pool):
    batches = barrier.batches(2, timeout=0)
    with pytest.raises(dfnode.DeadlineExceededError):
        next(batches)
    barrier.insert(0, list("ab"), [1, 2])
    assert next(batches).keys == ["a", "b"]
    rest = pool.submit(lambda: [batch.keys for batch in barrier.batches(2)])
    barrier.insert(0, list("cde"), [3, 4, 5])
    barrier.close()
    assert rest.result() == [["c", "d"], ["e"]]
    with pytest.raises(dfnode.DrainedError):
        barrier.take(1)
    with pytest.raises(dfnode.BarrierClosedError):
        barrier.insert(0, ["f"], [6])


def test_leases_are_settled_tuple_by_tuple(barrier):
    barrier.insert(0, list("abc"), [1, 2, 3])
    lease = barrier.take(3, lease=600).lease
    lease.ack([])
    assert barrier.info().leased == 3
    with lease:
        lease.extend(700)
        lease.ack(np.array([0]))
        barrier.lease(lease.token).release([2])
    with pytest.raises(dfnode.LeaseLostError):
        lease.ack()
    again = barrier.take(1, lease=600)
    assert (again.keys, again.deliveries, barrier.info().acknowledged) == (["c"], [2], 2)
    with again.lease:
        again.lease.ack([0])


def test_a_tuple_that_keeps_failing_is_set_aside(client, name):
    barrier = client.create_barrier(name, [Spec("int8")], max_deliveries=2)
    barrier.insert(0, ["poison"], [1])
    with pytest.raises(ZeroDivisionError), barrier.take(1, lease=600).lease:
        raise ZeroDivisionError
    assert barrier.take(1, lease=0.01).deliveries == [2]
    eventually(lambda: barrier.info().set_aside)
    assert barrier.take_set_aside(5).keys == ["poison"]


def test_capacity_and_duplicates(client, name, pool):
    barrier = client.create_barrier(name, [Spec("int8")], capacity=1, duplicate_window=600)
    barrier.insert(0, ["a"], [1])
    waiting = pool.submit(barrier.insert, 0, ["b"], [2])
    eventually(lambda: barrier.info().waiting_inserts)
    assert barrier.take(1).keys == ["a"]
    assert waiting.result() == 0
    assert barrier.take(1).keys == ["b"]
    assert barrier.insert(0, ["a", "c"], [1, 3], skip_duplicates=True) == 1


def test_deleting_fails_the_waits(barrier, pool):
    waiting = pool.submit(barrier.take, 1)
    eventually(lambda: barrier.info().waiting_takes)
    barrier.delete()
    assert isinstance(waiting.exception(), dfnode.DeletedError)


def test_closing_the_client_withdraws_its_waits(shared, connect, barrier, pool):
    other = connect(shared.endpoints)
    waiting = pool.submit(other.barrier(barrier.name).take, 1)
    eventually(lambda: barrier.info().waiting_takes)
    other.close()
    assert isinstance(waiting.exception(), dfnode.ClientClosedError)
    assert barrier.info().waiting_takes == 0
    with pytest.raises(dfnode.ClientClosedError):
        other.barriers()


def test_a_pickled_barrier_has_a_connection_of_its_own(client, barrier):
    copy = pickle.loads(pickle.dumps(barrier))
    client.close()
    copy.insert(0, ["a"], [1])
    assert copy.take(1).keys == ["a"]


def test_threads_share_a_client_from_its_first_call(shared, connect, name, pool):
    client = connect(shared.endpoints)

    def work(thread):
        barrier = client.create_barrier(name, [Spec("int64")])
        taken = []
        for i in range(25 * thread, 25 * thread + 25):
            barrier.insert(0, [str(i)], [i])
            taken += barrier.take(1).values[0].tolist()
        return taken

    assert sorted(value for taken in pool.map(work, range(16)) for value in taken) == list(range(400))
