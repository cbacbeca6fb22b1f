package e2e

import (
	"syscall"
	"testing"
)

// trainer is a program that is no shell, has a loader, and saves when it gets $SIGNAL.
const trainer = `perl -e '$| = 1; $loader = open(my $pipe, "|-", "cat"); $SIG{$ENV{SIGNAL}} = sub { $asked = 1 }; print "up\040\n";
	select(undef, undef, undef, 0.05) until $asked and -e "$ENV{DIR}/save";
	print waitpid($loader, 1) ? "the loader is gone\n" : "saved\n"'`

func TestASignalReachesTheTrainerThroughShellsAndSparesItsLoader(t *testing.T) {
	u := newUser(t)
	for name, test := range map[string]struct {
		signal syscall.Signal
		status int
	}{"TERM": {syscall.SIGTERM, 143}, "INT": {syscall.SIGINT, 130}, "HUP": {syscall.SIGHUP, 129}, "USR1": {syscall.SIGUSR1, 0}} {
		for _, script := range []string{"exec " + trainer, trainer + "; exit", trainer + " | cat"} {
			j := u.with("SIGNAL=" + name).launchedJob("--size=1")
			task := j.launch("a", script)
			task.up(1)
			task.signal(test.signal)
			j.touch("save")
			contains(t, task.exits(test.status).stdout.String(), "saved")
		}
	}
}

func TestPeersThatCatchSIGTERMSaveBeforeThePreemptedTaskGoes(t *testing.T) {
	j := newUser(t).with("SIGNAL=TERM").launchedJob("--size=4", "--drain-grace=10m")
	preempted, saving := j.launch("a", `trap "exit 0" TERM; `+untilReleased), j.launch("b", `[ -e "$DIR/save" ] || exec `+trainer)
	deaf := j.launch("c", `(until [ -e "$DFNODE_DRAIN_FILE" ]; do sleep 0.05; done; echo told) & `+untilReleased)
	finished, spare := j.launch("d", "true"), j.launch("e", untilReleased)
	_, _, _ = preempted.up(1), saving.up(1), deaf.up(1)
	until(t, "d to finish", func() bool { return j.task("d").State == "finished" })
	preempted.signal(syscall.SIGTERM)
	deaf.stdout.await(t, "told")
	equal(t, j.task("a").State, "draining")
	j.touch("save")
	preempted.exits(143)
	equal(t, deaf.up(2)["restarts"], 0)
	j.succeeds(saving, deaf, finished, spare)
	contains(t, saving.ok(), "saved")
}

func TestAJobWhoseTasksAreAllPreemptedDoesNotSucceed(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	a, b := j.launch("a", `trap "exit 0" TERM; `+untilReleased), j.launch("b", `trap "exit 0" TERM; `+untilReleased)
	_, _ = a.up(1), b.up(1)
	a.signal(syscall.SIGTERM).exits(143)
	b.signal(syscall.SIGTERM).exits(143)
	equal(t, len(j.events("succeeded")), 0)
}

func TestTheDrainFileAppearsAfterTemporaryFilesWereCleaned(t *testing.T) {
	j := newUser(t).launchedJob("--size=1")
	task := j.launch("a", `rm -r "${DFNODE_DRAIN_FILE%/*}"; trap 'until [ -e "$DFNODE_DRAIN_FILE" ]; do sleep 0.05; done; exit 7' TERM; `+untilReleased)
	task.up(1)
	task.signal(syscall.SIGTERM).exits(7)
}
