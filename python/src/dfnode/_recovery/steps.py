"""The loop that runs a script's steps, through any number of generations."""

import os
import re
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore
from torch.nn.parallel import DistributedDataParallel

from dfnode import _fence
from dfnode._errors import InvalidArgumentError
from dfnode._recovery.group import GenerationOverError, Groups
from dfnode._recovery.link import Link
from dfnode._recovery.state import State, StateLostError

_LOST_PEER = re.compile(r"gloo|NCCL|[Cc]onnection (closed|reset)|Broken pipe")
_REPORT_CHARACTERS = 4096


@dataclass(frozen=True)
class Step:
    """What a step needs to know. The rank and the size may differ from one step to the next."""

    number: int
    """Counted from 0. In save and finish, it is how many steps are done."""
    rank: int
    size: int
    model: Any
    """The state's model, wrapped for this generation."""
    commit: Callable[[], None]
    """Waits until every rank will apply the step. The step of a registered optimizer calls it."""


def run_steps(
    step: Callable[[Step], object],
    steps: int,
    state: Mapping[str, Any],
    *,
    load: Callable[[], int | None] | None = None,
    save: Callable[[Step], object] | None = None,
    wrap: Callable[[Any], Any] = DistributedDataParallel,
    shards: int = 1,
) -> None:
    """Call step until so many are done. Under `dfnode run --in-process`, a lost peer costs at most one.

    It forms the process group itself, and destroys it before it returns. A spare that was never needed
    exits here with 0. Under any other launcher, or none, it is a plain loop.

    state: by name, all that has state_dict and load_state_dict and must be the same on every rank.
    load: loads the latest checkpoint when no peer has the state, and returns its step or None.
    save: is called on every rank after the last step, and before a preempted task leaves.
    wrap: is given state["model"] in each generation. Any further process groups must be made there.
    shards: ranks hold the same state only if they are equal modulo this.
    """
    if dist.is_initialized():
        raise InvalidArgumentError("run_steps forms the process group itself: do not call init_process_group")
    if isinstance(state.get("model"), DistributedDataParallel):
        raise InvalidArgumentError("run_steps wraps the model anew in each generation: give it the plain one")
    loop = _Loop(step, steps, State(state, load, shards), state.get("model"), wrap, save)
    try:
        if address := os.environ.pop("DFNODE_LINK", None):
            loop.run_generations(address)
        else:
            loop.run_once()
    finally:
        loop.close()


class _Clock:
    """Times a step, and the rank's own work in it: until its gradients are there, and it starts to wait."""

    def __init__(self, state: State) -> None:
        parameters: list[Any] = [
            p for module in state.modules for p in module.parameters() if p.requires_grad
        ]
        self.on_gpu = any(p.is_cuda for p in parameters)
        # The first parameter is the last to get its gradient.
        self.hooks = [
            p.register_post_accumulate_grad_hook(lambda _: self._note_gradient()) for p in parameters[:1]
        ]
        self.start()

    def _mark(self) -> Any:
        if not self.on_gpu:
            return time.monotonic()
        event: Any = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
        event.record()
        return event

    def start(self) -> None:
        self._began, self._first, self._last = time.monotonic(), self._mark(), None

    def _note_gradient(self) -> None:
        self._last = self._mark()

    def stop(self) -> dict[str, float]:
        last = self._last or self._mark()
        if self.on_gpu:
            torch.cuda.synchronize()  # a vote must be for collectives that have ended
        busy = self._first.elapsed_time(last) / 1000 if self.on_gpu else last - self._first
        return {"took": time.monotonic() - self._began, "busy": busy}


class _Loop:
    def __init__(
        self,
        step: Callable[[Step], object],
        steps: int,
        state: State,
        model: Any,
        wrap: Callable[[Any], Any],
        save: Callable[[Step], object] | None,
    ) -> None:
        self._step, self._steps, self._state, self._model, self._wrap, self._save = (
            step,
            steps,
            state,
            model,
            wrap,
            save,
        )
        self._groups, self._clock = Groups(), _Clock(state)
        self._backend = "cpu:gloo,cuda:nccl" if self._clock.on_gpu else "gloo"
        self._link: Link | None = None
        self._wrapped: Any = None
        self._open = self._draining = False  # the step under way has yet to be committed
        self._hooks = [
            *self._clock.hooks,
            *(o.register_step_pre_hook(lambda *_: self._commit()) for o in state.optimizers),
        ]
        self._handler: Any = None

    def run_once(self) -> None:
        if "RANK" in os.environ:
            dist.init_process_group(self._backend)
        else:
            dist.init_process_group(self._backend, store=HashStore(), rank=0, world_size=1)
        self._train(0)

    def run_generations(self, address: str) -> None:
        link = self._link = Link(address, self._groups.interrupt)
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        ):
            # Schedulers signal every process, and this one is needed for the step under way.
            self._handler = signal.signal(signal.SIGTERM, lambda *_: link.report("preempted"))
        done = False
        link.report("idle")
        while (order := link.receive("form", "succeeded"))["order"] == "form":
            os.environ.update(entry.split("=", 1) for entry in order["env"])
            _fence.follow(os.environ["DFNODE_JOB"], int(os.environ["DFNODE_GENERATION"]))
            done = self._attend(link, order["committed"])
            link.await_end()
            self._leave()
            self._state.roll_back()
            link.report("idle")
        if not done:
            raise SystemExit(0)

    def _attend(self, link: Link, committed: int) -> bool:
        """Work in one generation, and say whether that was to the end."""
        try:
            self._groups.form(self._backend, link.over)
            done = self._train(committed)
            link.report("finished" if done else "saved")
        except GenerationOverError:
            return False
        except StateLostError:
            os.kill(
                os.getpid(), signal.SIGKILL
            )  # so that all start again the ordinary way, and spend no restart
            raise
        except Exception as error:
            if link.over.is_set():
                return False
            secondary = isinstance(error, dist.DistError) or (
                isinstance(error, RuntimeError) and _LOST_PEER.search(str(error))
            )
            message = f"{type(error).__name__}: {error}".partition("\n")[0][:_REPORT_CHARACTERS]
            link.report(
                "failed" if secondary else "ending",
                message=message,
                traceback=traceback.format_exc()[-_REPORT_CHARACTERS:].rstrip(),
            )
            if not secondary:
                raise
            return False
        return done

    def _train(self, committed: int) -> bool:
        state, self._draining = self._state, False
        state.agree(committed)
        self._wrapped = None if self._model is None else self._wrap(self._model)
        self._groups.note_new_groups()
        while state.step < self._steps and not self._draining:
            step = self._describe()
            state.begin_step()
            self._clock.start()
            self._open = True
            self._step(step)
            self._commit()
            state.step = step.number + 1
        if self._save:
            self._save(self._describe())
        return not self._draining

    def _describe(self) -> Step:
        return Step(self._state.step, dist.get_rank(), dist.get_world_size(), self._wrapped, self._commit)

    def _commit(self) -> None:
        if not self._open:
            return
        if link := self._link:
            times = self._clock.stop()
            if link.over.is_set():  # an aborted collective of NCCL's returns as if it had succeeded
                raise GenerationOverError
            link.report("voted", step=self._state.step, **times)
            verdict = link.receive("commit", "abort")
            if verdict["order"] == "abort":
                raise GenerationOverError
            self._draining = verdict["draining"]
        self._open = False
        self._state.commit_step()

    def _leave(self) -> None:
        if isinstance(self._wrapped, DistributedDataParallel):
            self._wrapped._remove_autograd_hooks()  # type: ignore[no-untyped-call]
        self._wrapped, self._open = None, False
        self._groups.destroy()

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()
        if self._handler is not None:
            signal.signal(signal.SIGTERM, self._handler)
        self._groups.interrupt()  # after an exception, peers may still wait
        self._leave()
