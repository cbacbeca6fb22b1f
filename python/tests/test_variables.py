"""Variables, locks and lists."""

import os
import pickle
import signal

import numpy as np
import pytest

import dfnode
from harness import eventually
from test_docs import first_example


def test_a_variable(client, name, pool):
    variable = client.variable(name, "uint8")
    watch = variable.watch(timeout=60)
    assert not next(watch).exists
    changed = pool.submit(next, watch)
    version = variable.assign_if_version(0, [254, 0])
    assert changed.result().version == version
    with pytest.raises(dfnode.ConditionFailedError):
        variable.assign_if_version(0, [1, 1])
    assert client.variable(name).add([1, 1]).tolist() == [255, 1]
    with pytest.raises(dfnode.IntegerOverflowError, match="element 1"):
        variable.subtract([0, 2])
    with pytest.raises(dfnode.InvalidArgumentError, match="does not fit uint8"):
        client.variable(name).assign(1.5)
    variable.delete()
    assert variable.read().value is None


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1, "int64"), (0.5, "float64"), (True, "bool"), (b"\0", "string"), (np.ones((0, 2), "f2"), "float16")],
)
def test_a_new_variable_gets_the_dtype_of_its_value(client, name, value, dtype):
    client.variable(name).assign(value)
    info = client.variable(name).wait()
    assert (info.dtype, info.shape) == (dtype, np.shape(value))
    assert info.value.tolist() == np.asarray(value, object).tolist()


def test_an_update_is_whole(client, name):
    a, b, c = (name + letter for letter in "abc")
    version = client.update_variables(assign={a: 5, c: "x"}, dtypes={a: "uint32"}).version
    with pytest.raises(dfnode.IntegerOverflowError):
        client.update_variables(add={b: 6}, subtract={a: 6})
    result = client.update_variables(
        add={b: 2}, subtract={a: 2}, delete=[c], if_version={a: version, b: 0}, if_value={a: 5}, if_exists=[c]
    )
    assert result.sums == {a: 3, b: 2}
    assert [v.version for v in client.read_variables([a, b, c]).values()] == [result.version] * 2 + [0]
    assert [v.dtype for v in client.variables(name)] == ["uint32", "int64"]


def test_a_lock_is_renewed_and_fences_writes(client, name):
    variable = client.variable(name)
    with client.acquire_lock([name], lease=16, holder="me") as lock:
        # Only a renewal lets it last beyond its first lease.
        eventually(lambda: (holder := client.locks(name)[0].holders[0]).age + holder.expires_in > 17)
        variable.assign(1, lock=pickle.loads(pickle.dumps(lock)))
        with pytest.raises(dfnode.LockedError, match='by "me"'):
            variable.assign(2)
        with pytest.raises(dfnode.LockedError):
            client.acquire_lock([name], writes=[], wait=False)
    with pytest.raises(dfnode.LeaseLostError):
        variable.assign(3, lock=lock.token)
    with pytest.raises(dfnode.LeaseLostError), client.acquire_lock([name]) as lock:
        client.lock_from_token(name, lock.token).release()


def test_a_waiter_paused_past_its_lease_asks_again(shared, client, name, script):
    first = client.acquire_lock([name], lease=60)
    source = """
        import os, sys, dfnode
        print(os.getpid(), flush=True)
        print(dfnode.Client().acquire_lock([sys.argv[1]], lease=2).token, flush=True)
    """
    paused = script(source, name, DFNODE_ENDPOINTS=shared.endpoints)
    pid = int(paused.read())
    eventually(lambda: client.locks(name)[0].waiter_count == 1)
    os.kill(pid, signal.SIGSTOP)
    first.release()
    with client.acquire_lock([name], lease=60) as second:
        os.kill(pid, signal.SIGCONT)
        eventually(lambda: client.locks(name)[0].waiter_count == 1)
    assert int(paused.read()) > second.token


def test_a_list(client, name, pool):
    stack = client.reserve_list(name, dfnode.Spec("int8", 2), 3)
    assert stack.read().shape == (0, 2)
    with pytest.raises(dfnode.ListEmptyError):
        stack.pop()
    waiting = pool.submit(stack.pop, wait=True)
    eventually(lambda: stack.info().waiting_pops == 1)
    assert client.tensor_list(name).push_many(np.arange(6).reshape(3, 2)) == 3
    assert waiting.result().tolist() == [4, 5]
    with pytest.raises(dfnode.ListFullError):
        stack.push_many([[0, 0], [0, 0]])
    with pytest.raises(dfnode.InvalidArgumentError, match="holds int8:2"):
        stack.push(1)
    assert (stack.read(1).tolist(), client.lists(name)[0].length) == ([[2, 3]], 2)
    stack.delete()
    assert client.lists(name) == []


def test_the_example(shared, script):
    example = first_example("python.md", "Variables, locks and lists")
    assert script(example, DFNODE_ENDPOINTS=shared.endpoints).finish() == (["b'/ckpt/part-1' 1"], "")
