import time

import numpy as np
import pytest
import torch

import dfnode
from harness import eventually

COMPONENTS = {"tokens": dfnode.Spec("int32", (None,)), "reward": dfnode.Spec(torch.bfloat16)}


@pytest.fixture
def rollouts(client, name):
    return client.create_barrier(name, COMPONENTS, group_size=2, max_deliveries=2)


def test_a_claim_outlasts_its_lease_and_trainers_share_the_round(rollouts):
    rollouts.put(
        list("abcd"), {"tokens": [torch.arange(n) for n in (9, 1, 2, 1)]}, group=list("pqpq"), version=3
    )
    with rollouts.claim(9, read="tokens", write="reward", lease=1) as claim:
        assert (claim.keys, claim.groups, claim.versions) == (list("acbd"), list("ppqq"), [3] * 4)
        with pytest.raises(dfnode.DeadlineExceededError):
            rollouts.claim(1, write="reward", timeout=2.5)
        claim.insert({"reward": torch.tensor([0.1, 1, 2, 3], dtype=torch.bfloat16, requires_grad=True)})
    for _ in range(2):
        batch = rollouts.take_share(4, round=5, share=0, shares=2, balance="tokens")
        assert batch.keys == ["a", "c"]
    assert torch.equal(batch.tensors()["reward"], torch.tensor([0.1, 1], dtype=torch.bfloat16))
    assert batch.tensors()["tokens"][1].tolist() == batch["tokens"][1].tolist() == [0, 1]
    assert rollouts.info().stages == (
        dfnode.StageInfo(("tokens",), ("reward",), 0, 0, 4, 0, False),
        dfnode.StageInfo((), ("reward",), 0, 0, 0, 0, False),
    )


def test_a_key_that_is_never_settled_is_set_aside_with_its_group(rollouts):
    rollouts.put(["a", "b"], {"tokens": [[1], [2]]}, group="p")
    rollouts.close()
    for claim in rollouts.claims(2, read="tokens", write="reward"):
        with claim:
            if "a" in claim.keys:
                claim.insert({"reward": [1]}, keys=["a"])
    with pytest.raises(dfnode.LeaseLostError):
        claim.insert({"reward": [2]})
    assert rollouts.take_set_aside(9)["reward"] == [1, None]


def test_stale_samples_are_dropped_and_late_ones_counted(rollouts):
    rollouts.put(["a"], {"tokens": [[]]}, group="p", version=1)
    assert rollouts.drop(below_version=2) == 1
    assert rollouts.put(["b", "c"], {"tokens": [[], []]}, group="p", version=[1, 2]) == dfnode.Inserted(1, 1)


def test_a_writer_and_a_claim_split_what_is_over_a_request(client, name):
    barrier = client.create_barrier(
        name, {"x": dfnode.Spec("uint8", (None,)), "y": dfnode.Spec("uint8", (None,))}
    )
    values = [np.full(1 << 20, i, np.uint8) for i in range(20)]
    with barrier.writer() as writer:
        writer.extend([f"{i:02}" for i in range(20)], {"x": values})
    claim = barrier.claim(20, read="x", write="y")
    claim.insert({"y": claim["x"]})
    assert [column[-1] for column in barrier.take(20)["y"]] == list(range(20))


def test_a_writer_batches_sends_when_idle_and_loses_only_a_refused_row(client, name):
    barrier = client.create_barrier(name, COMPONENTS)
    with barrier.writer() as writer:
        writer.add("idle", {"tokens": [1]})
        eventually(lambda: barrier.info().incomplete == 1)
    writer = barrier.writer(max_delay=3600)
    for key in ("a", "idle", "b"):
        writer.add(key, {"tokens": [2]})
    writer.add("c", {"tokens": [], "reward": 1}, version=7)
    with pytest.raises(dfnode.InvalidArgumentError, match="component reward"):
        writer.add("d", {"reward": "high"})
    with pytest.raises(dfnode.DuplicateKeyError):
        writer.close()
    assert [(key.key, key.index) for key in barrier.incomplete()] == [("idle", 0), ("a", 1), ("b", 1)]
    assert (barrier.take(1).versions, writer.unsent) == ([7], [])


def test_a_leased_batch_lasts_as_long_as_its_block(barrier):
    barrier.insert(0, ["a"], [1])
    with barrier.take(1, lease=1).lease:
        time.sleep(2.5)
    assert barrier.info().acknowledged == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda c, b: b.take("two"),
        lambda c, b: b.take(2**70),
        lambda c, b: b.take(1, timeout="soon"),
        lambda c, b: b.insert(0, [1], [1]),
        lambda c, b: b.insert(0, None, [1]),
        lambda c, b: b.put(["a"], [1]),
        lambda c, b: b.claim(1),
        lambda c, b: c.job("j").store().set(1, b""),
        lambda c, b: c.job("j").join("big"),
        lambda c, b: c.variable(7).read(),
        lambda c, b: dfnode.Client(7400),
        lambda c, b: dfnode.Spec("int32", 1.5),
    ],
)
def test_a_wrong_argument_is_an_error_of_dfnode(client, barrier, call):
    with pytest.raises(dfnode.InvalidArgumentError):
        call(client, barrier)
