import pickle

import pytest

import dfnode


def test_writes_to_the_job_of_the_environment_are_fenced(client, shared, connect, name, monkeypatch):
    with client.job(name).join(1, name="a", max_restarts=1) as task:
        first = task.next_generation()
        monkeypatch.setenv("DFNODE_JOB", name)
        monkeypatch.setenv("DFNODE_GENERATION", str(first.number))
        own = connect(shared.endpoints)
        job, point = own.job(name), own.job(name).sync_point("p")
        job.store().set("checkpoint", "old")
        assert point.arrive("a", parties=1) == 1

        first.fail("to restart")
        task.next_generation().store.job_wide().set("checkpoint", "new")
        for write in (
            lambda: job.store().set("checkpoint", "late"),
            lambda: job.store().set_many({"checkpoint": "late"}),
            lambda: job.store().delete("checkpoint"),
            lambda: job.store().pop("queue"),
            lambda: pickle.loads(pickle.dumps(job)).store().set("checkpoint", "late"),
            lambda: first.store.job_wide().set("checkpoint", "late"),
            lambda: point.arrive("a", parties=1),
            lambda: point.gather("a", "v", parties=1),
            job.abort,
            lambda: job.delete(force=True),
        ):
            with pytest.raises(dfnode.StaleGenerationError):
                write()
        assert job.store().get("checkpoint") == b"new"

        own.job(name + "-other").store().set("k", "v")
        with dfnode.Client(shared.endpoints, fenced=False) as free:
            free.job(name).store().set("checkpoint", "forced")
        assert job.store().get("checkpoint") == b"forced"


def test_a_generation_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("DFNODE_JOB", "j")
    monkeypatch.setenv("DFNODE_GENERATION", "first")
    with pytest.raises(dfnode.InvalidArgumentError, match="DFNODE_GENERATION"):
        dfnode.Client()
