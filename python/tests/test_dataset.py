import gc

import pytest
from torch.utils.data import DataLoader

from dfnode.torch import BarrierDataset
from harness import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")


def fill(barrier, numbers):
    barrier.insert(0, [f"{n:03}" for n in numbers], list(numbers))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "batch_size": None, "persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
)
def test_a_batch_is_acknowledged_once_it_was_used(barrier, settings):
    fill(barrier, range(22))
    barrier.close()
    seen = []
    for batch in DataLoader(BarrierDataset(barrier, 4), **settings):
        with batch as data:
            assert barrier.info().acknowledged == len(seen)
            seen += data["0"].tolist()
    assert (seen, barrier.info().acknowledged) == (list(range(22)), 22)


def test_a_loader_gets_each_batch_as_soon_as_there_is_one(barrier):
    batches = iter(
        DataLoader(BarrierDataset(barrier, 1, transform=lambda columns: columns.keys), num_workers=3)
    )
    for number in range(7):
        fill(barrier, [number])
        with next(batches) as keys:
            assert keys == [f"{number:03}"]
    barrier.close()
    assert list(batches) == []


def test_what_was_fetched_and_not_used_goes_back(barrier):
    fill(barrier, range(20))
    dataset = BarrierDataset(barrier, 1, lease=3600)

    def train():
        for number, batch in enumerate(DataLoader(dataset, num_workers=2)):
            with batch:
                1 / (2 - number)

    with pytest.raises(ZeroDivisionError):
        train()
    gc.collect()
    eventually(lambda: barrier.info().ready == 18)
