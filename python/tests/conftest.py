import fcntl
import os
import subprocess
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import dfnode
from harness import ROOT, Cluster, Link, Script


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Returns a path that make(path) has filled, once for all the processes of a run."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (shared / name).exists():
                make(shared / name)
        return shared / name

    return made


@pytest.fixture(scope="session")
def binary(once):
    """The dfnode binary: $DFNODE_TEST_BINARY, or one built from this checkout."""
    return os.environ.get("DFNODE_TEST_BINARY") or once(
        "dfnode",
        lambda path: subprocess.run(["go", "build", "-o", path, "./cmd/dfnode"], cwd=ROOT, check=True),
    )


@pytest.fixture(scope="session")
def wheel(once):
    """The wheel, built by way of the source distribution."""
    build = [sys.executable, "-m", "build", "--no-isolation", ROOT / "python", "--outdir"]
    return next(once("dist", lambda path: subprocess.run([*build, path], check=True)).glob("*.whl"))


@pytest.fixture(scope="session")
def shared(binary, tmp_path_factory):
    """One node, for the tests that do it no harm."""
    with Cluster(binary, tmp_path_factory.mktemp("shared"), 1) as cluster:
        cluster.leader()
        yield cluster


@pytest.fixture
def cluster(binary, tmp_path):
    """Three nodes for one test."""
    with Cluster(binary, tmp_path, 3) as cluster:
        cluster.leader()
        yield cluster


@pytest.fixture
def connect(request, pool):
    """Makes clients, which close before the pool so that its waits end."""

    def new(endpoints):
        client = dfnode.Client(endpoints)
        request.addfinalizer(client.close)
        return client

    return new


@pytest.fixture
def client(shared, connect):
    return connect(shared.endpoints)


@pytest.fixture
def link(shared):
    link = Link(shared.addresses[0])
    yield link
    link.close()


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def barrier(client, name):
    """A barrier of one int64."""
    return client.create_barrier(name, [dfnode.Spec("int64")])


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as pool:
        yield pool


@pytest.fixture
def script(request):
    def start(source, *arguments, **environment):
        started = Script(textwrap.dedent(source), *arguments, **environment)
        request.addfinalizer(started.close)
        return started

    return start
