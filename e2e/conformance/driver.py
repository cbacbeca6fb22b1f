"""The driver of the Python client; driver_test.go has that of the Go client."""

import sys

import dfnode

KINDS = [
    (dfnode.OutcomeUnknownError, "unknown"),
    (dfnode.LimitError, "limit"),
    (dfnode.UnreachableError, "unreachable"),
    (dfnode.NoQuorumError, "no-quorum"),
    (dfnode.DeadlineExceededError, "timeout"),
    (dfnode.DuplicateKeyError, "duplicate"),
    (dfnode.BarrierClosedError, "closed"),
    (dfnode.DrainedError, "drained"),
    (dfnode.DeletedError, "deleted"),
    (dfnode.NotFoundError, "not-found"),
]


def call(client, timeout, command, *args):
    queue, store = client.barrier("queue"), client.job("j").store()
    match command:
        case "insert":
            queue.insert(0, args, [True] * len(args), timeout=timeout)
        case "take":
            return queue.take(1, timeout=timeout).keys[0]
        case "add":
            return store.add(args[0], 1, timeout=timeout)
        case "set":
            store.set(args[0], bytes(int(args[1])), timeout=timeout)
        case "get":
            return len(store.get(args[0], timeout=timeout))
        case _:
            raise ValueError(f"unknown command {command}")
    return "done"


def main():
    client, unknown = dfnode.Client(), None
    for line in sys.stdin:
        seconds, *words = line.split()
        timeout = float(seconds) or None
        try:
            outcome = unknown.resume(timeout) if words == ["resume"] else call(client, timeout, *words)
        except dfnode.Error as error:
            if isinstance(error, dfnode.OutcomeUnknownError):
                unknown = error
            word = next((word for kind, word in KINDS if isinstance(error, kind)), str(error))
            outcome = f"{word} {error.facts.get('position', '')}".strip()
        print(outcome, flush=True)


main()
