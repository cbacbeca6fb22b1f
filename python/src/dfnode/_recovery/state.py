"""The objects that a script has registered, and which step they are at."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.distributed as dist

from dfnode._errors import InvalidArgumentError
from dfnode._recovery import transfer

TORN = -1  # the step of a state that a failure has left half updated


class StateLostError(Exception):
    """No rank has a state to go on from."""


class State:
    def __init__(
        self, objects: Mapping[str, Any], load: Callable[[], int | None] | None, shards: int
    ) -> None:
        for name, item in objects.items():
            if not hasattr(item, "state_dict") or not hasattr(item, "load_state_dict"):
                raise InvalidArgumentError(
                    f"{name} cannot be part of the state: it lacks state_dict or load_state_dict"
                )
        self._objects, self._load, self._shards = dict(objects), load, shards
        self.modules = [item for item in objects.values() if isinstance(item, torch.nn.Module)]
        self.optimizers: list[Any] = [
            item for item in objects.values() if isinstance(item, torch.optim.Optimizer)
        ]
        self._small = [
            item for item in objects.values() if not isinstance(item, torch.nn.Module | torch.optim.Optimizer)
        ]
        self.step = 0
        """The number of the next."""
        self._shard: int | None = None  # which it holds, once it has been in a generation
        self._before: tuple[list[Any], list[tuple[torch.Tensor, torch.Tensor]]] | None = None
        transfer.encode(self._dump(), [])  # to fail now, and not at the first recovery

    def _dump(self) -> dict[str, Any]:
        return {name: item.state_dict() for name, item in self._objects.items()}

    def begin_step(self) -> None:
        """Remember what a step changes before its commit: all but the weights and the optimizers."""
        buffers = [(buffer, buffer.clone()) for module in self.modules for buffer in module.buffers()]
        self._before = [copy.deepcopy(item.state_dict()) for item in self._small], buffers

    def commit_step(self) -> None:
        self._before, self.step = None, TORN

    def roll_back(self) -> None:
        if self._before:
            for item, saved in zip(self._small, self._before[0], strict=True):
                item.load_state_dict(saved)
            for buffer, saved in self._before[1]:
                buffer.detach().copy_(saved)
        self._before = None
        for owner in self.optimizers + self.modules:
            owner.zero_grad()

    def agree(self, committed: int) -> None:
        """Give every rank the newest state of its shard: a peer's, or else the checkpoint's."""
        rank, size = dist.get_rank(), dist.get_world_size()
        if size % self._shards:
            raise InvalidArgumentError(f"{size} ranks cannot hold {self._shards} shards equally often")
        if self._shard not in (None, rank % self._shards):
            self.step, self._shard = TORN, None
        claims = self._gather()
        newest = [max(claims[shard :: self._shards]) for shard in range(self._shards)]
        if self._load and (len(set(newest)) > 1 or not newest[0][1] or newest[0][0] < committed):
            self._fall_back(self._load)
            claims = self._gather()
            newest = [max(claims[shard :: self._shards]) for shard in range(self._shards)]
        if len({step for step, _ in newest}) > 1 or newest[0][0] == TORN:
            raise StateLostError
        peers = range(rank % self._shards, size, self._shards)
        best = newest[rank % self._shards]
        holders = [peer for peer in peers if claims[peer] == best][
            : None if best[1] else 1
        ]  # fresh ones may differ
        for sender, receiver in transfer.plan(holders, [peer for peer in peers if peer not in holders]):
            if rank == sender:
                transfer.send(self._dump(), receiver)
            elif rank == receiver:
                self._replace(transfer.receive(sender), best[0])
        self._shard = rank % self._shards

    def _gather(self) -> list[tuple[int, int]]:
        """Return each rank's step, and whether its state has been agreed on."""
        claims = torch.empty(dist.get_world_size(), 2, dtype=torch.int64)
        dist.all_gather(list(claims), torch.tensor([self.step, self._shard is not None]))
        return [(step, agreed) for step, agreed in claims.tolist()]

    def _fall_back(self, load: Callable[[], int | None]) -> None:
        before, self.step = self.step, TORN
        loaded = load()
        self.step, self._shard = (before, self._shard) if loaded is None else (loaded, None)

    def _replace(self, state: dict[str, Any], step: int) -> None:
        self.step = TORN
        for name, item in self._objects.items():
            item.load_state_dict(state[name])
        self.step = step
