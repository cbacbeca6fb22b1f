"""No public name of the last release is gone. Run as a script, this prints the names of today."""

import inspect
import re
from pathlib import Path

import dfnode
import dfnode.torch


def parameters(name, function):
    """A parameter is promised by its name and, unless it is keyword-only, by its position."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name not in ("self", "cls"):
            yield f"{name}({parameter.name}=)"
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name}({position}: {parameter.name})"


def members(name, cls):
    yield name
    for base in cls.__mro__:
        if base is not cls and base.__name__ in dfnode.__all__:
            yield f"{name} is a {base.__name__}"
        if not base.__module__.startswith("dfnode"):
            continue
        attributes = re.findall(r"\bself\.([a-z]\w*)", inspect.getsource(base))
        for member in {*vars(base), *inspect.get_annotations(base), *attributes}:
            if not member.startswith("_"):
                yield f"{name}.{member}"
                if inspect.isroutine(vars(base).get(member)):
                    yield from parameters(f"{name}.{member}", getattr(cls, member))


def surface():
    names = {line for name in dfnode.__all__ for line in members(name, getattr(dfnode, name))}
    names.update(members("torch.Store", dfnode.torch.Store))
    # Programs make these themselves, and get the others from calls.
    for name in ("Client", "Credentials", "GraphNode", "Spec"):
        names.update(parameters(name, getattr(dfnode, name)))
    names.update(parameters("torch.Store", dfnode.torch.Store.__init__))
    return names


def test_no_public_name_disappears():
    released = (Path(__file__).parents[2] / "testdata/api/python.txt").read_text().splitlines()
    assert released
    assert sorted(set(released) - surface()) == []


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
