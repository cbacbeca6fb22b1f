import contextlib
import signal

import pytest

import dfnode
from harness import eventually


@pytest.fixture
def job(client, name):
    return client.job(name)


@pytest.fixture
def pair(job):
    """The tasks of a job of two with their first generation, by rank."""
    with job.join(2, name="a", rank=0) as a, job.join(name="b") as b:
        yield (a, a.next_generation()), (b, b.next_generation())


def test_tasks_get_ranks_and_meet(job, pool):
    def work(name):
        with job.join(3, name=name, addresses=[f"{name}:1"], labels={"l": name}, devices={"GPU": 2}) as task:
            generation = task.next_generation()
            if generation.rank == 0:
                generation.store.set("id", b"secret")
            assert generation.store.get("id") == b"secret"
            assert generation.gather("names", name) == {"a": b"a", "b": b"b", "c": b"c"}
            roster = generation.roster()
            assert (roster.generation, roster.left) == (generation.number, ())
            me = roster.members[generation.rank]
            assert (me.name, me.addresses, me.labels) == (name, (f"{name}:1",), {"l": name})
            assert me.devices[1] == dfnode.Device(f"/job:worker/task:{me.rank}/device:GPU:1", "GPU", 1, {})
            assert generation.root_address == roster.members[0].addresses[0]
            assert generation.sync("end") == 1
            return generation.rank, generation.size

    assert sorted(pool.map(work, "abc")) == [(0, 3), (1, 3), (2, 3)]
    assert job.info().state == "succeeded"


def test_a_roster_names_who_has_left(job):
    with job.join((1, 2), name="a", last_call=0, growth_cooldown=0) as a:
        with contextlib.suppress(RuntimeError), job.join(name="b") as b:
            both = b.next_generation()
            raise RuntimeError
        while (generation := a.next_generation()).number <= both.number:
            pass
        roster = generation.roster()
        assert ([member.name for member in roster.members], roster.left) == (["a"], ("b",))


def test_a_join_that_disagrees_is_refused_and_a_wait_times_out(job):
    with job.join(2) as task:
        with pytest.raises(dfnode.ConflictError, match="size"):
            job.join(3)
        with pytest.raises(dfnode.DeadlineExceededError):
            task.next_generation(timeout=0.05)


def test_an_exception_hands_the_rank_to_a_spare(job, pair):
    (a, first), (b, _) = pair
    with job.join(name="spare") as spare:
        with pytest.raises(ZeroDivisionError), b:
            raise ZeroDivisionError
        assert (a.next_generation().rank, spare.next_generation().rank) == (0, 1)
        assert first.over
        for use in first.check, lambda: first.store.get("k"), lambda: first.sync("s"):
            with pytest.raises(dfnode.GenerationError):
                use()


def test_finishing_early_leaves_the_generation_usable(job, pair):
    (_, generation), (b, _) = pair
    b.close(done=True)
    assert generation.sync("alone") == 1
    assert job.info().state == "running"


def test_a_recoverable_generation_goes_on_without_a_lost_member(job):
    with job.join(2, recoverable=True) as a, job.join() as b:
        generation = a.next_generation()
        b.close()
        assert generation.sync("alone") == 1


def test_work_of_an_old_generation_does_not_count_for_the_next(job):
    with job.join((1, 2), last_call=0.01, growth_cooldown=0.01) as a:
        a.next_generation()
        with job.join() as b:
            assert b.next_generation().size == 2
            a.close(done=True)
            assert b.next_generation().size == 1


def test_a_reported_error_reaches_everyone(pair, pool):
    (_, first), (_, second) = pair
    waiting = pool.submit(first.sync, "s")
    second.report_error("disk \udc80 full")
    assert isinstance(waiting.exception(), dfnode.ReportedError)
    eventually(lambda: first.over)
    with pytest.raises(dfnode.ReportedError, match=r"'b'.* full"):
        first.check()


def test_fencing_and_aborting_end_a_task(job, pair):
    (a, _), (b, _) = pair
    with job.join(name="b"):
        with pytest.raises(dfnode.EvictedError):
            b.next_generation()
        a.next_generation()
        job.abort("enough")
        with pytest.raises(dfnode.JobEndedError, match="enough"):
            a.next_generation()
    job.delete()
    with pytest.raises(dfnode.NotFoundError):
        job.info()


@pytest.mark.parametrize("max_restarts", [0, 1])
def test_run_restarts_until_the_job_is_out_of_restarts(job, pool, max_restarts):
    def work(generation):
        if generation.rank == 1 and job.store().add("attempts", 1) == 1:
            raise ZeroDivisionError("bad luck")
        generation.sync("end")

    # A restart that waited for an unanswered roll call would outlast the test.
    with contextlib.ExitStack() as stack:
        tasks = [
            stack.enter_context(job.join(2, rank=i, max_restarts=max_restarts, liveness_timeout=600))
            for i in (0, 1)
        ]
        errors = [run.exception() for run in [pool.submit(task.run, work) for task in tasks]]
    if max_restarts:
        assert (errors, job.info().restarts) == ([None, None], 1)
    else:
        assert all(isinstance(error, dfnode.JobEndedError) for error in errors)
        assert isinstance(errors[1].__cause__, ZeroDivisionError)


MEMBER = """
    import signal, sys, time, dfnode
    with dfnode.Client(sys.argv[1]).job(sys.argv[2]).join(name="other") as task:
        signal.signal(signal.SIGTERM, lambda *_: task.drain())
        generation = task.next_generation()
        print("member")
        while not generation.draining:
            generation.store.add("steps", 1)
            time.sleep(0.01)
        generation.sync("checkpoint")
"""


def test_a_killed_task_fails_its_peers_wait(shared, job, script):
    with job.join(2, liveness_timeout=4) as task:
        other = script(MEMBER, shared.endpoints, job.name)
        generation = task.next_generation()
        other.process.kill()
        with pytest.raises(dfnode.GenerationError, match="other"):
            generation.sync("s")


def test_a_signal_handler_can_drain(shared, job, script):
    with job.join(2) as task:
        other = script(MEMBER, shared.endpoints, job.name)
        generation = task.next_generation()
        assert other.read() == "member"
        other.process.send_signal(signal.SIGTERM)
        assert eventually(lambda: generation.draining) == "other"
        generation.sync("checkpoint")
        assert other.finish() == ([], "")
        eventually(lambda: generation.over)


def test_heartbeats_outlast_a_frozen_leader(cluster, connect):
    job = connect(cluster.endpoints).job("j")
    doomed = connect(cluster.endpoints)
    with job.join(1, liveness_timeout=4) as task:
        generation = task.next_generation()
        cluster.leader().freeze()
        # The eviction of a silent spare shows that a whole timeout has passed under the next leader.
        spare = doomed.job("j").join()
        doomed.close()
        eventually(lambda: job.info().live < 2)
        spare.close()
        assert generation.sync("still here") == 1


def test_a_late_task_learns_the_result_of_its_run(job):
    with job.join(1, run_id="r", refill_after=60, max_deaths=0) as task:
        task.next_generation()
    with pytest.raises(dfnode.JobEndedError) as raised:
        job.join(1, run_id="r")
    assert raised.value.facts["job_state"] == "succeeded"
