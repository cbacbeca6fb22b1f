package statuspage

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/text/plain"
)

const (
	// patience is how long a wait must last before the page calls anybody late. A healthy job waits all the time.
	patience = 3 * time.Second
	// nearLimit is the share of a limit that is worth a warning.
	nearLimit = 0.9
)

func lasting(age *durationpb.Duration) bool { return age.AsDuration() >= patience }

// finding is a line at the top of the page, about something that may need a person.
type finding struct {
	Severe           bool
	Kind, Name, Link string
	Text             string
}

// conclude lists the findings, the cluster's first.
func (v *view) conclude() {
	add := func(severe bool, kind, name, link, format string, args ...any) {
		v.Findings = append(v.Findings, finding{severe, kind, name, link, fmt.Sprintf(format, args...)})
	}
	v.concludeCluster(add)
	for _, j := range v.Cards {
		if text := j.finding(); text != "" {
			add(false, "Job", j.Name, jobLink(j.Name), "%s", text)
		}
	}
	if v.Query.Only != "" {
		return
	}
	for _, p := range v.SyncPoints.Items {
		if lasting(p.Age) {
			add(false, "Sync point", p.Id.GetName(), "#sync", "has waited %s with %s of %s parties.", age(p.Age), number(p.Arrived), number(p.Parties))
		}
	}
	for _, b := range v.Barriers.Items {
		if b.WaitingInserts > 0 {
			add(false, "Barrier", b.Name, "#barriers", "is full, with %s waiting for room.", plain.Count(b.WaitingInserts, "insert"))
		} else if b.Starved() {
			add(false, "Barrier", b.Name, "#barriers", "keeps %s waiting, with %s incomplete for up to %s.", plain.Count(b.WaitingTakes, "take"), plain.Count(b.Incomplete, "key"), age(b.OldestIncompleteAge))
		}
	}
	for _, l := range v.Locks.Items {
		if contested(l) {
			add(false, "Lock", l.Name, "#locks", "has kept %s waiting for up to %s.", plain.Count(l.WaiterCount, "request"), age(l.Waiters[0].Age))
		}
	}
	for _, g := range v.Graphs.Items {
		if g.Unattended() {
			add(false, "Graph", g.Name, "#graphs", "has %s ready, and no worker runs any.", plain.Count(g.Counts.GetReady(), "node"))
		}
	}
}

func (v *view) concludeCluster(add func(severe bool, kind, name, link, format string, args ...any)) {
	if v.Status.GetLeader() == "" {
		add(true, "No quorum.", "", "", "This node knows of no leader, so it can show only the nodes. Waits and leases keep their places meanwhile.")
	} else if v.Failure != "" {
		add(true, "Could not read the state:", "", "", "%s", v.Failure)
	}
	for _, n := range v.Status.GetNodes() {
		if !n.Reachable {
			add(false, "Node", n.Id, "", "does not answer.")
		}
		for _, alarm := range n.Alarms {
			add(true, "Node", n.Id, "", "has raised an alarm: %s.", word(alarm))
		}
	}
	for _, u := range v.Usage() {
		if float64(u.used) >= nearLimit*float64(u.most) {
			add(u.used >= u.most, "Limit", u.Limit, "", "is at %s of %s.", u.Used, u.Most)
		}
	}
}

// finding says what holds the job up, if anything does.
func (j *job) finding() string {
	if j.State == pb.JobState_JOB_STATE_FORMING {
		return "is forming: " + j.Reason + "."
	}
	if at := slices.IndexFunc(j.Points, func(p *pb.SyncPoint) bool { return lasting(p.Age) }); at >= 0 {
		p := j.Points[at]
		return fmt.Sprintf("has waited %s at “%s” for %s.", age(p.Age), p.Id.GetName(), absentees(p))
	}
	for _, w := range j.GatewayWaits() {
		if w.Age < patience {
			continue
		}
		text := fmt.Sprintf("has waited %s for %s “%s”", duration(w.Age), w.Kind, w.Name)
		if ranks := j.Unreached(); len(ranks) > 0 {
			text += "; not at a gateway yet: " + numbered("process", "processes", ranks)
		}
		return text + "."
	}
	for _, t := range j.Legend() {
		if t.Mark == suspected {
			return "has lost touch with " + numbered("rank", "ranks", t.Ranks) + "."
		}
	}
	return ""
}

// usage is a limit of the cluster with its use.
type usage struct {
	Title, Limit, Used, Most string
	used, most               int64
}

// Bar shows the share in use.
func (u usage) Bar() []segment { return fill(u.used, u.most) }

// Usage is empty if the limits could not be read.
func (v *view) Usage() []usage {
	if v.Limits == nil {
		return nil
	}
	of := func(title, limit string, format func(int64) string, used, most int64) usage {
		return usage{title, limit, format(used), format(most), used, most}
	}
	used, most := v.Limits.Usage, v.Limits.Limits
	return []usage{
		of("State", "max_state_bytes", size, used.GetStateBytes(), most.GetMaxStateBytes()),
		of("Objects", "max_objects", number, used.GetObjects(), most.GetMaxObjects()),
		of("Callers", "max_callers", number, used.GetCallers(), most.GetMaxCallers()),
		of("Waits", "max_waits", number, used.GetWaits(), most.GetMaxWaits()),
	}
}

// Health is the page's mood, as a class of the style sheet.
func (v *view) Health() string {
	if slices.ContainsFunc(v.Findings, func(f finding) bool { return f.Severe }) {
		return "bad"
	} else if len(v.Findings) > 0 {
		return "warn"
	}
	return "good"
}
