"""Signals, forks and exits, each in a process of its own."""

import signal

import pytest

from harness import eventually

TAKER = """
    import signal, sys, dfnode
    signal.signal(signal.SIGINT, signal.default_int_handler)
    barrier = dfnode.Client(sys.argv[1]).barrier(sys.argv[2])
    barrier.delete_keys(["absent"])
    print("connected")
    input()
    try:
        barrier.take(1)
    except KeyboardInterrupt as interrupt:
        print(getattr(interrupt, "__notes__", "no notes"))
        if input() == "recover":
            print([batch.keys for batch in barrier.recover()])
"""


def test_ctrl_c_withdraws_a_wait(shared, barrier, script):
    taker = script(TAKER, shared.endpoints, barrier.name)
    assert taker.read() == "connected"
    taker.write("take")
    eventually(lambda: barrier.info().waiting_takes)
    taker.process.send_signal(signal.SIGINT)
    assert taker.read() == "no notes"
    barrier.insert(0, ["a"], [1])
    assert taker.finish("recover\n") == (["[]"], "")
    assert barrier.info().ready == 1


@pytest.mark.parametrize("then", ["recover", "exit"])
def test_ctrl_c_keeps_tuples_that_were_taken_all_the_same(link, barrier, script, then):
    taker = script(TAKER, link.address, barrier.name)
    assert taker.read() == "connected"
    barrier.insert(0, ["a"], [1])  # a take that had to wait would be asked for a sign of life first
    link.replies = False
    taker.write("take")
    eventually(lambda: not barrier.info().ready)
    taker.process.send_signal(signal.SIGINT)
    assert "recover() returns its tuples" in taker.read()
    link.heal()
    output, errors = taker.finish(then + "\n")
    assert output == (["[['a']]"] if then == "recover" else [])
    assert ("recover() was not called" in errors) == (then == "exit")


def test_a_storm_of_interrupts_loses_no_tuple(shared, barrier, script):
    barrier.insert(0, [str(i) for i in range(300)], range(300))
    source = """
        import random, signal, sys, dfnode
        barrier = dfnode.Client(sys.argv[1]).barrier(sys.argv[2])

        def interrupt(_, frame):
            # An interrupt is the client's to handle from when it starts a call until it has decoded it.
            while frame:
                if frame.f_code.co_name in ("_earlier", "_anew", "_interrupted", "_batch"):
                    raise KeyboardInterrupt
                frame = frame.f_back

        signal.signal(signal.SIGALRM, interrupt)
        keys, interrupts = [], 0
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-5, -2))
                keys += barrier.take(1).keys
            except KeyboardInterrupt:
                interrupts += 1
        signal.setitimer(signal.ITIMER_REAL, 0)
        for batch in [*barrier.recover(), barrier.take(300, max_wait=0)]:
            keys += batch.keys
        print(interrupts > 30, sorted(map(int, keys)) == list(range(300)))
    """
    assert script(source, shared.endpoints, barrier.name).finish()[0] == ["True True"]


def test_exit_withdraws_the_waits_of_daemon_threads(shared, barrier, script):
    source = """
        import contextlib, sys, threading, dfnode
        barrier = dfnode.Client(sys.argv[1]).barrier(sys.argv[2])
        def take():
            with contextlib.suppress(dfnode.ClientClosedError):
                barrier.take(1)
        threading.Thread(target=take, daemon=True).start()
        input()
    """
    taker = script(source, shared.endpoints, barrier.name)
    eventually(lambda: barrier.info().waiting_takes)
    assert taker.finish("\n") == ([], "")
    assert barrier.info().waiting_takes == 0


FORKER = """
    import os, sys, dfnode
    client = dfnode.Client(sys.argv[1])
    barrier = client.barrier(sys.argv[2])
    if sys.argv[3] == "connected":
        barrier.insert(0, ["before"], [0])
    if os.fork() == 0:
        for each in barrier, dfnode.Client(sys.argv[1]).barrier(sys.argv[2]):
            try:
                each.insert(0, ["child"], [0])
            except dfnode.ForkError:
                print("refused")
        sys.exit()
    assert os.wait()[1] == 0
    barrier.insert(0, ["after"], [0])
    print(*barrier.take(9, max_wait=0).keys)
"""


def test_a_fork_before_the_first_call_connects_afresh(shared, barrier, script):
    assert script(FORKER, shared.endpoints, barrier.name, "fresh").finish()[0] == ["child child after"]


def test_a_later_fork_is_refused_and_leaves_the_parent_alone(shared, barrier, script):
    output, _ = script(FORKER, shared.endpoints, barrier.name, "connected").finish()
    assert output == ["refused", "refused", "before after"]
