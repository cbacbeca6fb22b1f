"""Real torchrun agents, which find the backend through the wheel's entry point."""

import contextlib
import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest
from torch.distributed.elastic import rendezvous

import dfnode
from dfnode._torchrun import Handler
from harness import PATIENCE, clean_environment, eventually

TRAINER = """
import os, pathlib, sys, time, torch, torch.distributed as dist, dfnode.torch
dist.init_process_group("gloo")
dfnode.torch.Store.from_env().add("workers", 1)
while True:
    total = torch.ones(1)
    dist.all_reduce(total)
    print(f"rank {dist.get_rank()} in a world of {int(total)}", flush=True)
    if total == 1 and pathlib.Path("killed").exists():
        break
    time.sleep(0.1)
"""


class Agent:
    def __init__(self, command, directory, name, environment):
        self._log = directory / f"{name}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)

    def output(self):
        return self._log.read_text()

    def until(self, text):
        eventually(lambda: text in self.output() or self.process.poll() is not None)
        assert text in self.output()

    def exits(self, status):
        assert self.process.wait(PATIENCE) == status, self.output()

    def kill(self):
        """Ends the agent with its workers, which would outlive it, as the loss of their host does."""
        if self.process.poll() is not None:
            return
        self.process.send_signal(signal.SIGSTOP)
        workers = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True).stdout.split()
        for pid in [*map(int, workers), self.process.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def torchrun(request, wheel, once, tmp_path, name):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", wheel, "--target"]
    site = once("site", lambda path: subprocess.run([*install, path], check=True))
    agents = []

    def start(cluster, nodes, *arguments, conf="last_call_timeout=0.5"):
        command = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--rdzv-backend=dfnode",
            f"--rdzv-id={name}",
        ]
        command += [f"--rdzv-endpoint={cluster.endpoints}", f"--rdzv-conf={conf}", f"--nnodes={nodes}"]
        command += ["--local-addr=127.0.0.1", f"--log-dir={tmp_path}", *arguments]
        agents.append(Agent(command, tmp_path, len(agents), clean_environment(PYTHONPATH=str(site))))
        request.addfinalizer(agents[-1].kill)
        return agents[-1]

    return start


def shell(command):
    return "--no-python", "sh", "-c", command


def test_it_survives_losing_an_agent_and_the_leader_together(cluster, torchrun, tmp_path, connect, name):
    (tmp_path / "train.py").write_text(TRAINER)
    conf = "last_call_timeout=2,growth_cooldown=1,liveness_timeout=5"
    agents = [torchrun(cluster, "1:2", "--max-restarts=3", "train.py", conf=conf) for _ in range(2)]
    for agent in agents:
        agent.until("world of 2")
    victim, survivor = sorted(agents, key=lambda agent: "rank 0 in a world of 2" not in agent.output())
    leader = cluster.leader()
    victim.kill()
    leader.kill()
    (tmp_path / "killed").touch()
    survivor.exits(0)
    assert survivor.output().rpartition("world of ")[2].startswith("1")
    assert connect(cluster.endpoints).job(name).info().state == "succeeded"


def test_one_failure_restarts_every_agent_and_a_spare_exits_cleanly(shared, torchrun, client, name, tmp_path):
    worker = shell("""
        echo "rank $RANK of $WORLD_SIZE"
        while [ ! -e go ]; do sleep 0.05; done
        if [ ! -e failed ] && [ $RANK = 3 ]; then echo $DFNODE_GENERATION > new; mv new failed; exit 1; fi
        while [ ! -e failed ] || [ $(cat failed) = $DFNODE_GENERATION ]; do sleep 0.05; done
        echo "finished $RANK"
    """)
    agents = [torchrun(shared, "2", "--nproc-per-node=2", "--max-restarts=1", *worker) for _ in range(3)]
    eventually(lambda: any("of 4" in agent.output() for agent in agents))
    eventually(lambda: client.job(name).info().live == 3)
    (tmp_path / "go").touch()
    for agent in agents:
        agent.exits(0)
    lines = [line for agent in agents for line in agent.output().splitlines() if line.startswith("finished")]
    assert sorted(lines) == [f"finished {rank}" for rank in range(4)]
    assert sum("succeeded without this agent" in agent.output() for agent in agents) == 1


def test_an_agent_that_gives_up_ends_the_job_and_its_id_can_be_used_again(shared, torchrun):
    agents = [torchrun(shared, "2", *shell("[ $RANK = 0 ] && exec sleep 600; exit 3")) for _ in range(2)]
    for agent in agents:
        agent.exits(1)
    assert sum("RendezvousClosedError" in agent.output() for agent in agents) == 1
    torchrun(shared, "1", *shell("true")).exits(0)


def test_an_evicted_agent_joins_again_and_a_signalled_one_leaves(shared, torchrun, client, name):
    worker = shell("echo generation $DFNODE_GENERATION; exec sleep 600")
    agent = torchrun(shared, "1", *worker, conf="liveness_timeout=5")
    agent.until("generation")
    agent.process.send_signal(signal.SIGSTOP)
    eventually(lambda: client.job(name).info().live == 0)
    agent.process.send_signal(signal.SIGCONT)
    eventually(lambda: sum(line.startswith("generation") for line in agent.output().splitlines()) == 2)
    agent.process.terminate()
    agent.exits(1)
    assert client.job(name).info().live == 0


def test_a_job_that_does_not_form_times_out(shared, torchrun):
    agent = torchrun(shared, "2", *shell("true"), conf="join_timeout=1,typo=1")
    agent.exits(1)
    assert "RendezvousTimeoutError" in agent.output()
    assert "ignoring 'typo'" in agent.output()


def test_a_spare_gives_up_only_once_the_job_has_been_forming_for_a_whole_timeout(shared, name):
    parameters = rendezvous.RendezvousParameters("dfnode", shared.endpoints, name, 2, 2, "127.0.0.1")
    handler = Handler(parameters)
    looks = [("forming", 1), ("running", 2), ("forming", 2), ("forming", 3), ("forming", 3)]
    handler._task = Mock(**{"next_generation.side_effect": dfnode.DeadlineExceededError("timed out")})
    handler._job = Mock(**{"info.side_effect": [Mock(state=state, generation=g) for state, g in looks]})
    with pytest.raises(rendezvous.RendezvousTimeoutError, match="did not form"):
        handler.next_rendezvous()
    assert handler._job.info.call_count == len(looks)
    handler.shutdown()
