"""What the scripts share. Each measures one side, and prints one JSON object.

`go run -C bench . --workloads original` runs them, in namespaces where any port is free and every
process ends with the script.
"""

import argparse
import json
import math
import os
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

HOST = "127.0.0.1"
ENDPOINTS = f"{HOST}:7400,{HOST}:7410,{HOST}:7420"
PORT = 29400
ADDRESS = f"{HOST}:{PORT}"


def main(measure: Callable[[argparse.Namespace], dict[str, float]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--clients", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--dfnode", help="measure this binary rather than the original")
    parser.add_argument("--etcd", help="the binary of etcd")
    parser.add_argument("--variant")
    parser.add_argument("--baseline", action="store_true", help="measure the binary's slower way")
    options = parser.parse_args()
    if os.getppid() != 1 or len(Path("/proc/net/route").read_text().splitlines()) > 1:
        parser.error("the originals listen on every interface; use `go run -C bench . --workloads original`")
    for name in [
        name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("DFNODE_")
    ]:
        del os.environ[name]
    os.environ.update(
        DFNODE_ENDPOINTS=ENDPOINTS,
        GLOO_SOCKET_IFNAME="lo",
        OMP_NUM_THREADS="1",
        JAX_PLATFORMS="cpu",
        TPU_SKIP_MDS_QUERY="1",
        NO_GCE_CHECK="true",
        TF_CPP_MIN_LOG_LEVEL="3",
        TORCH_CPP_LOG_LEVEL="ERROR",
    )
    # Libraries print too, and only the result may reach standard output.
    result = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # The servers and clients are not shut down, so their exit handlers must not run.
    try:
        if options.dfnode:
            start_cluster(options.dfnode)
        print(json.dumps(measure(options)), file=result, flush=True)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def start_cluster(binary: str) -> None:
    cluster = subprocess.Popen([binary, "dev", "--json"], stdout=subprocess.PIPE)
    verify(json.loads(cluster.stdout.readline())["event"] == "ready", "the cluster did not start")


def start_server(*argv: str) -> None:
    """Start a program that listens on ADDRESS, and wait until it does."""
    server = subprocess.Popen(argv, stdout=subprocess.DEVNULL)

    def listens() -> bool:
        verify(server.poll() is None, f"{argv} exited with {server.returncode}")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, PORT)) == 0

    wait_until(listens)


def start_python_server(code: str) -> None:
    start_server(sys.executable, "-c", f"{code}\nimport signal; signal.pause()")


def wait_until(holds: Callable[[], bool]) -> None:
    while not holds():
        time.sleep(0.01)


def verify(holds: bool, problem: str) -> None:
    """End the process at once otherwise, since other threads may be waiting for this one."""
    if not holds:
        print("verification failed:", problem, file=sys.stderr, flush=True)
        os._exit(1)


def latencies(seconds: list[float]) -> dict[str, float]:
    """Return the median, as the value too, and the 99th percentile, in milliseconds."""
    ordered = sorted(seconds)
    p50, p99 = (1000 * ordered[math.ceil(q * len(ordered)) - 1] for q in (0.5, 0.99))
    return {"value": p50, "p50_ms": p50, "p99_ms": p99}
