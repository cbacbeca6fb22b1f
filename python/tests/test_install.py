"""Installs the package as a user would, beside the oldest dependencies that it allows and no PyTorch."""

import shutil
import subprocess

import pytest

from harness import ROOT, clean_environment

INSPECT = """
import importlib.resources, importlib.util, sys, dfnode
assert dfnode.__file__.startswith(sys.prefix), dfnode.__file__
assert importlib.resources.files("dfnode").joinpath("py.typed").is_file()
assert importlib.util.find_spec("torch") is None
"""


def run(*command, cwd, **environment):
    finished = subprocess.run(
        command, cwd=cwd, env=clean_environment(**environment), stdout=subprocess.PIPE, check=True
    )
    return finished.stdout.decode().splitlines()


def git_url(directory):
    """Commits the working tree's package to a repository of its own."""
    shutil.copytree(ROOT / "python", directory / "python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-qm", "test"]:
        run(*git, *arguments, cwd=directory)
    return f"git+{directory.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_the_example(shared, wheel, tmp_path, source):
    [prefix] = run(ROOT / "scripts/conda-env", "python-old", cwd=ROOT)
    run(f"{prefix}/bin/python", "-m", "venv", "--system-site-packages", "--without-pip", "venv", cwd=tmp_path)
    python = tmp_path / "venv/bin/python"
    package = wheel if source == "wheel" else git_url(tmp_path / "repository")
    run(python, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", package, cwd=tmp_path)
    run(python, "-c", INSPECT, cwd=tmp_path)

    shutil.copy(ROOT / "python/examples/join.py", tmp_path)
    lines = run(python, "join.py", cwd=tmp_path, DFNODE_ENDPOINTS=shared.endpoints)
    assert sorted(lines) == [f"sample-{i} [{i}.0, {i * i}.0] {['even', 'odd'][i % 2]}" for i in range(10)]
