"""Makes a script's imports ahead of its generation, waits for that, and then runs it.

Nothing of the user's own runs early. Only installed packages are imported, and only those that the script
imports before it could have changed how they behave. One that asks for a variable of the generation, or for a
GPU, waits there.
"""

import ast
import json
import os
import re
import runpy
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

PER_GENERATION = re.compile(
    r"RANK|WORLD_SIZE|(LOCAL|GROUP|ROLE|MASTER)_.*|TORCHELASTIC_(RESTART_COUNT|MAX_RESTARTS|ERROR_FILE|USE_AGENT_STORE)|TF_CONFIG"
    r"|DFNODE_(TASK|GENERATION|ROOT_.*|.*_FILE)|JAX_(COORDINATOR_.*|LOCAL_DEVICE_IDS)|SLURM_(PROCID|LOCALID|NTASKS)"
)
CHANGES_IMPORTS = re.compile(
    r"environ\[[^]]*\] *[+|]?=[^=]|environ\.(setdefault|update|pop)|putenv|dotenv|sys\.(path|modules)|chdir"
)
# These are worth importing even where a function does so.
HEAVY = ("torch", "jax", "numpy")
INSTALLED = re.compile(r"[/\\](site|dist)-packages([/\\]|$)")


class Launcher:
    """Sends the environment of the generation, once there is one."""

    def __init__(self) -> None:
        port, secret = os.environ.pop("DFNODE_LINK").split(":")
        self._link = socket.create_connection(("127.0.0.1", int(port)))
        self._link.sendall(f"{secret}\n".encode())
        self._lock, self._begun, self._pid = threading.Lock(), False, os.getpid()
        self._guards_gpus = False
        self._read = type(os.environ).__getitem__
        type(os.environ).__getitem__ = lambda environ, name: self._guarded_read(environ, name)  # type: ignore[assignment, method-assign]

    def _guarded_read(self, environ: Any, name: Any) -> Any:
        copying = sys._getframe(2).f_code.co_name in ("copy", "__iter__")
        if isinstance(name, str) and PER_GENERATION.fullmatch(name) and not copying:
            self.wait()
        return self._read(environ, name)

    def find_spec(self, *_: object) -> None:
        """Find no module, but keep PyTorch off the GPUs, all of whose memory the running job may need."""
        core: Any = sys.modules.get("torch._C")
        if not self._guards_gpus and (start := getattr(core, "_cuda_init", None)):

            def start_later() -> None:
                self.wait()
                start()

            self._guards_gpus, core._cuda_init = True, start_later

    def wait(self) -> None:
        with self._lock:
            if self._begun or os.getpid() != self._pid:
                return
            with self._link, self._link.makefile() as lines:
                self._link.sendall(b"{}\n")
                line = lines.readline()
            if not line:
                os._exit(0)
            type(os.environ).__getitem__ = self._read  # type: ignore[method-assign]
            os.environ.update(entry.split("=", 1) for entry in json.loads(line))
            self._begun = True


def source_of(module: str) -> str | None:
    """Find a module without running its packages."""
    path, spec = None, None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, path)
        if spec is None:
            return None
        path = list(spec.submodule_search_locations or ())
    return (spec.origin or (path or [""])[0]) if spec else None


def imported_by(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        return [statement.module]
    return []


def early_imports(path: str, seen: set[str]) -> Iterator[ast.stmt | None]:
    """Yield the statements that are safe to run early, in order, and None where it is not safe to go on."""
    seen.add(path)
    with open(path, "rb") as file:
        tree = ast.parse(file.read())
    for statement in tree.body:
        for module in imported_by(statement):
            source = source_of(module.partition(".")[0])
            if module.partition(".")[0] in sys.stdlib_module_names or not source:
                continue
            if INSTALLED.search(source):
                yield ast.Import([ast.alias(module)]) if isinstance(statement, ast.Import) else statement
                continue
            for own in (source, source_of(module)):
                if own and own.endswith(".py") and own not in seen:
                    yield from early_imports(own, seen)
        if isinstance(statement, ast.FunctionDef | ast.ClassDef) or "__name__ == '__main__'" in ast.unparse(
            getattr(statement, "test", ast.Pass())
        ):
            continue
        calls = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        if calls or CHANGES_IMPORTS.search(ast.unparse(statement)):
            yield None
    if not CHANGES_IMPORTS.search(ast.unparse(tree)):
        for module in dict.fromkeys(
            name.partition(".")[0] for node in ast.walk(tree) for name in imported_by(node)
        ):
            if module in HEAVY:
                yield ast.Import([ast.alias(module)])


def preload(path: str) -> None:
    for statement in early_imports(path, set()):
        if statement is None:
            break
        exec(compile(ast.fix_missing_locations(ast.Module([statement], [])), path, "exec"), {})
    if "torch" in sys.modules:
        __import__("torch._dynamo")  # as its optimizers would


def main() -> None:
    launcher, as_module = Launcher(), sys.argv[1] == "-m"
    target = sys.argv[2] if as_module else sys.argv[1]
    sys.argv = ["-m", *sys.argv[3:]] if as_module else sys.argv[1:]
    if sys.path[:1] == [""]:
        sys.path[0] = os.getcwd() if as_module else os.path.dirname(os.path.realpath(target))
    sys.meta_path.insert(0, launcher)
    with suppress(Exception):  # the script meets the same error in its turn
        preload((source_of(f"{target}.__main__") or source_of(target) or "") if as_module else target)
    sys.meta_path.remove(launcher)
    launcher.wait()
    if as_module:
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]
        return
    path = os.path.abspath(target)
    loader, script = SourceFileLoader("__main__", path), vars(sys.modules["__main__"])
    script.update(__file__=path, __cached__=None, __loader__=loader)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), script)


main()
