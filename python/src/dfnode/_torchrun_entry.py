"""The entry point of torchrun's backend, which PyTorch loads while it is itself half imported."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch.distributed.elastic.rendezvous import RendezvousHandler, RendezvousParameters


def backend() -> Callable[["RendezvousParameters"], "RendezvousHandler"]:
    return _create


def _create(parameters: "RendezvousParameters") -> "RendezvousHandler":
    from dfnode._torchrun import Handler

    return Handler(parameters)
