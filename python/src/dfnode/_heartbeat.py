"""Shows the leader that a task lives."""

import threading
from contextlib import closing

from dfnode import _wire
from dfnode._caller import logger
from dfnode._errors import ClientClosedError, DeadlineExceededError, Error
from dfnode._session import Session, same
from dfnode.v1.job_pb2 import TaskID
from dfnode.v1.liveness_pb2 import HeartbeatRequest, HeartbeatResponse

_FIRST_INTERVAL = 0.25  # serves until the leader has named one


def keep_alive(session: Session, task: TaskID, ended: threading.Event) -> None:
    """Send heartbeats until the task has ended or is gone, or the client is closed."""
    request, interval = HeartbeatRequest(tasks=[task]), _FIRST_INTERVAL
    while not ended.is_set():
        try:
            response = _beat(session, request, interval)
        except DeadlineExceededError:
            continue
        except ClientClosedError:
            return
        except Error as error:
            logger.warning("dfnode: a heartbeat failed: %s", error)
        else:
            if response.gone:
                return
            interval = _wire.seconds(response.interval) or interval
        ended.wait(interval)


def _beat(session: Session, request: HeartbeatRequest, interval: float) -> HeartbeatResponse:
    try:
        return session.call(request, HeartbeatResponse, same, interval, slack=0)
    except DeadlineExceededError:
        # The stream may be slow to give up on a frozen leader, or be busy with large writes, while the
        # next leader counts the silence. So try another.
        with closing(session.another()) as spare:
            return spare.call(request, HeartbeatResponse, same, max(2 * interval, 1), slack=0)
