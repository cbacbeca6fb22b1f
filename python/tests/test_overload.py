from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import dfnode
from dfnode._session import Session
from dfnode.v1.job_pb2 import WatchTaskRequest
from dfnode.v1.stream_pb2 import StreamResponse
from harness import PATIENCE, Cluster, eventually


def refusal(call):
    """Return the LimitError of a brief call, or None if it ended before any node had answered."""
    try:
        call(timeout=0.5)
    except dfnode.LimitError as error:
        return error
    except (dfnode.UnreachableError, dfnode.OutcomeUnknownError):
        return None
    pytest.fail("the call succeeded")


def test_a_node_without_room_is_a_limit_and_is_outlasted(binary, tmp_path, connect, pool):
    with Cluster(binary, tmp_path, 1, "--max-streams", "1") as cluster:
        first, late = connect(cluster.endpoints), connect(cluster.endpoints)
        barrier = first.create_barrier("b", [dfnode.Spec("bool")])
        for call in late.barrier(barrier.name).info, late.barrier(barrier.name).delete:
            error = eventually(lambda call=call: refusal(call))
            assert "--max-streams" in str(error)
            assert "took no effect" in str(error)
            assert isinstance(error, dfnode.DeadlineExceededError)
            assert not isinstance(error, dfnode.UnreachableError)
        patient = pool.submit(late.barrier(barrier.name).info)
        first.close()
        assert patient.result(PATIENCE).name == "b"


def test_a_stream_that_is_shed_is_a_limit(connect):
    def greet_and_shed(_requests, context):
        yield StreamResponse()
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many bytes of queued requests")

    stream = grpc.stream_stream_rpc_method_handler(
        greet_and_shed, response_serializer=StreamResponse.SerializeToString
    )
    service = grpc.method_handlers_generic_handler("dfnode.v1.StreamService", {"Stream": stream})
    with ThreadPoolExecutor(4) as threads:
        node = grpc.server(threads, [service])
        client = connect(f"127.0.0.1:{node.add_insecure_port('127.0.0.1:0')}")
        node.start()
        try:
            assert "queued requests" in str(eventually(lambda: refusal(client.barrier("b").info)))
        finally:
            client.close()
            node.stop(None).wait()


def test_a_task_outlasts_a_leader_that_refuses_its_watch(client, name, monkeypatch):
    call, refusals = Session.call, iter(range(3))

    def refusing(session, request, *arguments, **options):
        if isinstance(request, WatchTaskRequest) and next(refusals, None) is not None:
            raise dfnode.LimitError("the leader is overloaded")
        return call(session, request, *arguments, **options)

    monkeypatch.setattr(Session, "call", refusing)
    with client.job(name).join(size=1) as task:
        assert task.next_generation(timeout=PATIENCE).rank == 0
    assert next(refusals, None) is None
