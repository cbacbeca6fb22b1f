package cause

import (
	"fmt"
	"strings"
)

// A code's number and arguments belong to the format: neither may change, and a new code needs a new level.
// Its wording is free, except that a cluster at level 1 stores it: fsm's tests hold Worded to what that was.

// Parts of other causes.
var (
	Detail   = define(1, "%s: %s")
	Clauses  = defineFunc(2, joined("; "))
	List     = defineFunc(3, joined(", "))
	AndMore  = define(4, "%s and %d more")
	Name     = define(5, "%q")
	Tasks    = defineFunc(6, counted("task"))
	Task     = define(7, "task %q")
	Member   = define(8, "task %q (rank %d)")
	TaskOn   = define(9, "task %q on %q")
	Device   = define(10, "device %q")
	NoDevice = define(11, "no device")
)

// What happened to a job.
var (
	Created         = define(20, "created with size %s")
	Replaced        = define(21, "it had no live task, and was started again with another spec")
	Aborted         = define(22, "aborted on request")
	AllFinished     = define(23, "every member has finished")
	Grew            = define(24, "the job grew from %d to %d tasks")
	CannotForm      = define(25, "%s; the job cannot form again, since %s left for good")
	FormTimeout     = define(26, "form_timeout (%v) ran out: %s")
	TooFewAlive     = define(27, "%d of at least %s are alive")
	RoleTooSmall    = define(28, "role %s has %d of %d")
	RanksUnclaimed  = define(29, "no task has rank %s")
	DeadOrGone      = define(30, "dead or gone: %s")
	NeverJoined     = define(31, "%d never joined")
	Began           = define(32, "generation %d began with %s: %s")
	Formed          = define(33, "the job formed")
	MembersJoined   = define(34, "joined: %s")
	MembersLeft     = define(35, "left: %s")
	OutOfRestarts   = define(36, "%s; max_restarts (%d) allows no more")
	Restart         = define(37, "%s; restart %d of %d")
	Excused         = define(38, "%s; the failure of rank %d is put down to that, and spends no restart")
	Restored        = define(39, "the cluster was restored to an earlier state")
	RendezvousAbort = define(40, "the rendezvous was aborted")
	NoRoom          = define(41, "the cluster has no room for the job's writes")
	OutOfDeaths     = define(42, "%s; that is death %d with no progress between them, and max_deaths (%d) allows no more")
	BackingOff      = define(43, "%s, after a pause of %v")
	GaveWay         = define(44, "made spares, for being at fault in several failures: %s")
	TrueCause       = define(45, "%s; that is taken for the cause, and not the failure of rank %d")
)

// What happened to a task.
var (
	CommandFailed = define(50, "rank %d (%s) failed with exit status %d")
	ReportedError = define(51, "%s reported an error")
	Evicted       = define(52, "%s was evicted by %s")
	Fenced        = define(53, "%s was replaced by another task of its name")
	NameTaken     = define(54, "another task has joined under its name")
	Left          = define(55, "%s left")
	Resigned      = define(56, "%s left with its work undone")
	Draining      = define(57, "%s is draining, for up to %v")
	Drained       = define(58, "%s drained and left")
	LeftAtOnce    = define(59, "%s was told to drain, and left")
	Dropped       = define(60, "%s was dropped: %s")
)

// Who had a task evicted, and why.
var (
	ByOperator  = define(70, "an operator")
	ByJob       = define(71, "the job")
	ByHeartbeat = define(72, "heartbeat")
	ByGossip    = define(73, "gossip")
	ByCheck     = define(74, "direct check")
	ByItself    = define(83, "its own report")

	DrainTimeout  = define(75, "it was still draining when drain_grace (%v) ran out")
	Silent        = define(76, "no sign of life (the liveness timeout is %v)")
	GossipVerdict = define(77, "memberlist declared it dead, and it answered neither a direct check nor a call for a heartbeat")
	GossipSweep   = define(78, "when memberlist declared another task dead, this one answered neither a direct check nor a call for a heartbeat")
	PortGone      = define(79, "its gossip port is gone (%s), and it sent no heartbeat")
	PortClosed    = define(80, "%s refused the connection")
	PortHungUp    = define(81, "%s refused to answer")
	PortReused    = define(82, "the answer from %s is refused, as that of another process")
)

// What happened to a node of a graph.
var (
	Placed         = define(90, "placed on %s")
	PlacedInstead  = define(91, "placed on %s in place of %q")
	NoJobForDevice = define(92, "it asks for device %q, but the graph has no job and no soft placement")
	DeviceMissing  = define(93, "no live task of job %q has device %q, and soft placement is off")
	InputElsewhere = define(94, "its input %q was made on %s, and it runs on %s")
	ManyElsewhere  = define(95, "%s; %d inputs in all were made elsewhere")
	OnlyInt32      = define(96, "%s; the input policy lets only int32 cross devices")
	ExplicitInputs = define(97, "%s; the input policy is explicit")
	InputsTooLarge = define(98, "its inputs are over the limit of %d bytes for one claim")
	LeaseRanOut    = define(99, "its lease ran out")
	TaskGone       = define(100, "its task %q is gone")
	NoReason       = define(101, "no reason was given")
	LastAttempt    = define(102, "%s (attempt %d of %[2]d)")
)

// wordings get a nested cause as its text.
var wordings = map[Code]func(arguments []any) string{}

func define(code Code, format string) Code {
	return defineFunc(code, func(arguments []any) string { return fmt.Sprintf(format, arguments...) })
}

func defineFunc(code Code, word func([]any) string) Code {
	if wordings[code] != nil {
		panic(fmt.Sprint("two causes have code ", code))
	}
	wordings[code] = word
	return code
}

func joined(separator string) func([]any) string {
	return func(arguments []any) string {
		texts := make([]string, len(arguments))
		for i, a := range arguments {
			texts[i] = fmt.Sprint(a)
		}
		return strings.Join(texts, separator)
	}
}

func counted(noun string) func([]any) string {
	return func(arguments []any) string {
		if n := fmt.Sprint(arguments...); n != "1" {
			return n + " " + noun + "s"
		}
		return "1 " + noun
	}
}
