package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/dataflow/lock"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/plain"
)

// nearLimit is the share of a limit that is worth a warning.
const nearLimit = 0.9

var (
	findingMethods = []fsm.Method{fsm.Read(listFindings)}
	findingKinds   = []string{"limit", "job", "sync point", "barrier", "lock", "list", "graph"}
)

func lasting(wait time.Duration) bool { return wait >= wire.Patience }

// findings alone decides what in the state needs attention, for the status page, dfnode status and the metrics.
func findings(s *fsm.State, prefix, from string) (all []*pb.Finding) {
	add := func(kind, name, text string, severe bool) {
		if text != "" {
			all = append(all, &pb.Finding{Kind: kind, Name: name, Text: text, Severe: severe})
		}
	}
	if from == "" {
		all = limitFindings(s.Limits())
	}
	for j := range jobs.List(s, prefix, from) {
		text, severe := j.finding(s)
		add("job", j.Name(), text, severe)
	}
	for p := range syncPoints.List(s, prefix, from) {
		if !p.Idle() {
			add("sync point", p.Name(), syncFinding(p.Describe(s.Now, 0)), false)
		}
	}
	for b := range barriers.List(s, prefix, from) {
		add("barrier", b.Name, b.finding(s), false)
	}
	for l := range cmp.Or(viewLocks(s), lock.New()).Names(s.Now, prefix, from) {
		add("lock", l.Name, lockFinding(l), false)
	}
	for l := range lists.List(s, prefix, from) {
		add("list", l.Name, listFinding(s, l.Name), false)
	}
	for g, revision := range graphs.List(s, prefix, from) {
		described := describeGraph(s, g, revision)
		add("graph", described.Name, graphFinding(described), false)
	}
	slices.SortStableFunc(all, func(a, b *pb.Finding) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func listFindings(s *fsm.State, request *pb.ListFindingsRequest) (proto.Message, error) {
	all := findings(s, request.Prefix, request.PageToken)
	page, _, err := pageOf(request.PageSize, slices.Values(all), (*pb.Finding).GetName)
	for len(page) > 0 && len(page) < len(all) && all[len(page)].Name == page[len(page)-1].Name {
		page = all[:len(page)+1]
	}
	response := &pb.ListFindingsResponse{Findings: page}
	if len(page) < len(all) {
		response.NextPageToken = all[len(page)].Name
	}
	return response, err
}

func findingGauges(s *fsm.State) (gauges []fsm.Gauge) {
	counts := map[[2]string]float64{}
	for _, f := range findings(s, "", "") {
		counts[[2]string{f.Kind, fmt.Sprint(f.Severe)}]++
	}
	for _, kind := range findingKinds {
		for _, severe := range []string{"false", "true"} {
			gauges = append(gauges, fsm.Gauge{
				Metric: "dfnode_findings", Help: "Objects and limits that need attention.", Value: counts[[2]string{kind, severe}], Labels: []string{"kind", kind, "severe", severe},
			})
		}
	}
	return gauges
}

func limitFindings(l *pb.GetLimitsResponse) (all []*pb.Finding) {
	check := func(name string, used, most int64) {
		if float64(used) >= nearLimit*float64(most) {
			all = append(all, &pb.Finding{Kind: "limit", Severe: used >= most, Text: fmt.Sprintf("%s is at %s of %s.", name, plain.Number(used), plain.Number(most))})
		}
	}
	check("max_state_bytes", l.Usage.StateBytes, l.Limits.MaxStateBytes)
	check("max_objects", l.Usage.Objects, l.Limits.MaxObjects)
	check("max_callers", l.Usage.Callers, l.Limits.MaxCallers)
	check("max_waits", l.Usage.Waits, l.Limits.MaxWaits)
	return all
}

func syncFinding(p *pb.SyncPoint) string {
	if !lasting(p.Age.AsDuration()) {
		return ""
	}
	return fmt.Sprintf("has waited %s with %s of %s parties.", plain.Duration(p.Age.AsDuration()), plain.Number(p.Arrived), plain.Number(p.Parties))
}

func keptWaiting(count int64, call string, longest time.Duration) string {
	return fmt.Sprintf("has kept %s waiting for up to %s", plain.Count(count, call), plain.Duration(longest))
}

func (b barrierObject) finding(s *fsm.State) string {
	ticket, take := b.FirstTake()
	full, starved := s.Waited(b.FirstInsert()), s.Waited(ticket)
	if !lasting(max(full, starved)) {
		return ""
	}
	stats := b.Stats(s.Now)
	if !lasting(starved) {
		return "is full, and " + keptWaiting(stats.WaitingInserts, "insert", full) + "."
	}
	text := fmt.Sprintf("%s: the first wants %s, and finds %s ready",
		keptWaiting(stats.WaitingTakes, "take", starved), plain.Count(take.Count, "tuple"), plain.Number(stats.Ready))
	if stats.Leased > 0 {
		text += ", with " + plain.Number(stats.Leased) + " on lease"
	}
	for oldest := range b.Incomplete(barrier.Place{Index: math.MinInt64}) {
		lacks := "the rest of its group"
		if missing := b.Labels(oldest.Missing()); len(missing) > 0 {
			lacks = "component " + strings.Join(missing, ", ")
		}
		return fmt.Sprintf("%s; of %s, the oldest lacks %s.", text, plain.Count(stats.Incomplete, "incomplete key"), lacks)
	}
	return text + "."
}

func lockFinding(l *pb.LockedName) string {
	if len(l.Waiters) == 0 || !lasting(l.Waiters[0].Age.AsDuration()) {
		return ""
	}
	return keptWaiting(l.WaiterCount, "request", l.Waiters[0].Age.AsDuration()) + "."
}

func listFinding(s *fsm.State, name string) string {
	waits := s.WaitsOn(lists.Key(name))
	if len(waits) == 0 || !lasting(s.Waited(waits[0])) {
		return ""
	}
	return keptWaiting(int64(len(waits)), "pop", s.Waited(waits[0])) + "."
}

func graphFinding(g *pb.Graph) string {
	if g.State != pb.GraphState_GRAPH_STATE_RUNNING || g.Counts.GetReady() == 0 || g.Counts.GetStarted() > 0 || !lasting(g.Age.AsDuration()) {
		return ""
	}
	return fmt.Sprintf("has %s ready, and no worker runs any.", plain.Count(g.Counts.GetReady(), "node"))
}
