import asyncio
import contextlib
import time

import pytest

import dfnode
from harness import eventually


@pytest.fixture
def run(shared):
    async def main(test):
        async with dfnode.AsyncClient(shared.endpoints) as client:
            await test(client)

    return lambda test: asyncio.run(main(test))


def test_a_pipeline_of_coroutines(run, name):
    async def test(client):
        barrier = await client.create_barrier(
            name, {"x": dfnode.Spec("int64"), "y": dfnode.Spec("int64")}, incomplete_capacity=8
        )

        async def generate():
            async with await barrier.writer() as writer:
                await writer.extend(map(str, range(100)), {"x": range(100)})
            await barrier.close()

        async def double():
            async for claim in barrier.claims(7, read="x", write="y"):
                async with claim:
                    await claim.insert({"y": 2 * claim["x"]})

        async def total():
            return sum([batch["y"].sum() async for batch in barrier.batches(16)])

        assert (await asyncio.gather(total(), generate(), double(), double()))[0] == 9900
        with pytest.raises(dfnode.InvalidArgumentError):
            await barrier.take("two")

    run(test)


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize("lease", [None, 3600])
def test_a_cancelled_take_loses_nothing(run, barrier, filled, lease):
    async def test(client):
        take = asyncio.create_task(client.barrier(barrier.name).take(1, lease=lease))
        await asyncio.to_thread(eventually, lambda: barrier.info().waiting_takes)
        if filled:  # while the loop is blocked, so that the answer comes and is never seen
            barrier.insert(0, ["a"], [1])
            eventually(lambda: barrier.info().leased)
        take.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await take

    run(test)
    if not filled:
        barrier.insert(0, ["a"], [1])
    assert barrier.take(1, timeout=0).keys == ["a"]


def test_a_take_stays_taken_when_the_client_closes_at_once(run, barrier):
    barrier.insert(0, ["a"], [1])
    run(lambda client: client.barrier(barrier.name).take(1))
    assert (barrier.info().ready, barrier.info().leased) == (0, 0)


def test_a_lease_outlasts_a_blocked_loop(run, barrier):
    async def test(client):
        async with (await client.barrier(barrier.name).take(1, lease=1)).lease:
            time.sleep(2.5)

    barrier.insert(0, ["a"], [1])
    run(test)
    assert barrier.info().acknowledged == 1


def test_cancelling_withdraws_a_blocking_call(run, barrier):
    async def test(client):
        take = asyncio.create_task(client.run_blocking(client.blocking.barrier(barrier.name).take, 1))
        await asyncio.to_thread(eventually, lambda: barrier.info().waiting_takes)
        take.cancel()
        await asyncio.to_thread(eventually, lambda: not barrier.info().waiting_takes)

    run(test)
