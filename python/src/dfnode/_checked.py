"""Turns what a bad argument raises, deep in protobuf or numpy, into a dfnode.Error."""

import functools
import inspect
import traceback
from collections.abc import Callable
from typing import Any

from dfnode._errors import ArgumentTypeError, Error, InvalidArgumentError

_BAD_ARGUMENT = (TypeError, ValueError, AttributeError, OverflowError)
_OURS = ("dfnode.", "google.protobuf.", "numpy.", "contextlib.", "collections.", "re.", "os.")


def _translate(name: str, error: Exception) -> None:
    """Leave alone what came from the user's own code, such as the function that Task.run calls."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    if not isinstance(error, Error) and all(f"{module}.".startswith(_OURS) for module in modules):
        kind = ArgumentTypeError if isinstance(error, TypeError | AttributeError) else InvalidArgumentError
        raise kind(f"a bad argument to {name}: {error}") from error


def _checked(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except _BAD_ARGUMENT as error:
            _translate(name, error)
            raise

    @functools.wraps(method)
    async def wait(*args: Any, **kwargs: Any) -> Any:
        try:
            return await method(*args, **kwargs)
        except _BAD_ARGUMENT as error:
            _translate(name, error)
            raise

    return wait if inspect.iscoroutinefunction(method) else call


def check_arguments(cls: type) -> None:
    """Wrap the constructor and the public methods of a class."""
    if not issubclass(cls, BaseException | dict):
        for name, method in inspect.getmembers_static(cls, inspect.isfunction):
            if name == "__init__" or not name.startswith("_"):
                setattr(cls, name, _checked(f"{cls.__name__}.{name}".removesuffix(".__init__"), method))
