"""The job's store and sync points, which need no task."""

import pickle

import pytest

import dfnode


@pytest.fixture
def store(client, name):
    return client.job(name).store()


def test_keys(store):
    store.set("a", "é")
    store.set_many({"dir/x": b"", "dir/y": b"\0"})
    assert store.get_many(["a", "dir/x"]) == ["é".encode(), b""]
    assert (store.peek("dir/x"), store.peek("z")) == (b"", None)
    assert (store.has(["a", "dir/x"]), store.has(["a", "z"])) == (True, False)
    assert store.append("dir/y", b"1") == 2
    assert store.keys("dir/") == ["dir/x", "dir/y"]
    assert (store.delete("a"), store.delete("a"), store.delete_prefix("dir/")) == (True, False, 2)
    with pytest.raises(dfnode.InvalidArgumentError, match="bytes or str"):
        store.set("a", 5)


def test_counters_and_compare_and_set(store):
    assert (store.add("n", 5), store.add("n", -7), store.get("n")) == (5, -2, b"-2")
    assert store.compare_and_set("k", "x", "y") == (False, None)
    assert store.compare_and_set("k", "", "y") == (True, b"y")
    assert store.compare_and_set("k", "x", "z") == (False, b"y")
    with pytest.raises(dfnode.ConflictError):
        store.add("k", 1)


def test_a_store_can_be_pickled(store):
    pickle.loads(pickle.dumps(store)).set("k", "v")
    assert store.peek("k") == b"v"


def test_queues(store):
    assert (store.push("q", b""), store.push("q", b"2"), store.queue_length("q")) == (1, 2, 2)
    assert [store.pop("q") for _ in range(3)] == [b"", b"2", None]


def test_a_get_waits_and_its_timeout_names_what_is_missing(store, pool):
    waiting = pool.submit(store.get, "late")
    store.set("here", "1")
    assert store.get("here", timeout=0) == b"1"
    with pytest.raises(dfnode.DeadlineExceededError, match=r"waiting for 'late'$"):
        store.wait(["here", "late"], timeout=0.05)
    store.set("late", "2")
    assert waiting.result() == b"2"


def test_adds_act_once_and_a_get_goes_on_when_the_leader_dies(cluster, connect, pool):
    store = connect(cluster.endpoints).job("j").store()
    waiting = pool.submit(store.get, "done")
    leader = cluster.leader()

    def add(_):
        if (total := store.add("n", 1)) == 200:
            leader.kill()
        return total

    assert sorted(pool.map(add, range(600))) == list(range(1, 601))
    store.set("done", "yes")
    assert waiting.result() == b"yes"


def test_sync_points_release_round_after_round(client, name, pool):
    point = client.sync_point(name)
    assert list(pool.map(lambda party: point.arrive(party, parties=3), "abc")) == [1, 1, 1]
    gathered = pool.map(lambda party: point.gather(party, party * 2, among=["a", "b"]), "ab")
    assert list(gathered) == [{"a": b"aa", "b": b"bb"}] * 2
    assert point.arrive("a", parties=3, round=1) == 1
    with pytest.raises(dfnode.RoundOverError):
        point.arrive("d", parties=3, round=1)


def test_a_sync_that_times_out_says_who_is_missing(client, name):
    client.sync_point(name).arrive("a", parties=1)  # connects and registers, which the timeout must not cover
    with pytest.raises(dfnode.DeadlineExceededError, match="straggler"):
        client.sync_point(name).arrive("a", among=["a", "straggler"], timeout=0.05)
