package cluster

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/genproto/googleapis/rpc/code"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// RefusalsHelp describes a metric to which package transport adds a series.
const RefusalsHelp = "Calls refused, and streams ended, at a limit."

// scrape collects the series that are read from the node's state, and so cost nothing between scrapes.
type scrape struct{ *Node }

// Describe names none, since some come and go with the lead.
func (scrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s scrape) Collect(out chan<- prometheus.Metric) {
	s.collectRaft(out)
	s.collectPeers(out)
	s.collectState(out)
}

// samples takes the samples of one scrape. Labels are pairs of a name and a value.
type samples chan<- prometheus.Metric

func (out samples) gauge(name, help string, value float64, labels ...string) {
	out.add(prometheus.GaugeValue, name, help, value, labels)
}

func (out samples) counter(name, help string, value uint64, labels ...string) {
	out.add(prometheus.CounterValue, name, help, float64(value), labels)
}

func (out samples) add(kind prometheus.ValueType, name, help string, value float64, pairs []string) {
	labels := prometheus.Labels{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (s scrape) collectRaft(out samples) {
	var term, committed, pending uint64
	if r := s.Log.Raft(); r != nil {
		term, committed = r.CurrentTerm(), r.CommitIndex()
		pending = max(r.LastIndex(), committed) - committed
	}
	leader, known, _ := s.Peers.Leader()
	out.gauge("dfnode_has_leader", "1 if this node knows of a leader.", oneIf(known))
	out.gauge("dfnode_is_leader", "1 if this node leads.", oneIf(leader.Self))
	out.gauge("dfnode_is_voter", "1 if this node votes.", oneIf(s.Log.IsVoter(s.Log.ID)))
	out.gauge("dfnode_raft_term", "The Raft term.", float64(term))
	out.gauge("dfnode_proposals_pending", "Entries in this node's log that it does not know to be committed.", float64(pending))
	out.gauge("dfnode_proposals_committed", "The index of the last entry known to be committed.", float64(committed))
	out.gauge("dfnode_proposals_applied", "The index of the last entry applied to the state.", float64(s.Log.State.Index()))
	out.gauge("dfnode_queued_bytes", "Requests at the leader that wait for a place in an entry.", float64(s.Service.Backlog()))
	const alarm = "1 while this node has the alarm."
	_, diverged := s.audit.Latest()
	out.gauge("dfnode_alarm", alarm, oneIf(diverged), "alarm", "diverged")
	out.gauge("dfnode_alarm", alarm, oneIf(s.Log.Stalled()), "alarm", "disk_stalled")
	if guard := s.Guard(); guard != nil {
		out.gauge("dfnode_certificate_expiry_timestamp_seconds", "When this node's certificate ends.", float64(guard.Expires().Unix()))
	}
	out.gauge("dfnode_data_bytes", "The size of the files in the data directory.", float64(sizeOfFiles(s.cfg.DataDir)))
}

// sizeOfFiles passes over files that vanish meanwhile.
func sizeOfFiles(dir string) (size int64) {
	// The separator makes WalkDir follow a directory that is a symbolic link.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func (s scrape) collectPeers(out samples) {
	servers, voters := s.Log.Servers(), 0
	// While a node replaces its namesake, the one that answers stands for the name.
	byName := map[string]raft.ServerID{}
	r, term := s.Log.Raft(), s.Log.LedTerm()
	for _, server := range servers {
		if server.Suffrage == raft.Voter {
			voters++
		}
		name := storage.NameOf(string(server.ID))
		if term != 0 && server.ID != s.Log.ID && (byName[name] == "" || s.Log.Transport.Progress(server.ID, term).Reachable) {
			byName[name] = server.ID
		}
	}
	const members = "The cluster's members, as this node knows them."
	out.gauge("dfnode_members", members, float64(voters), "role", "voter")
	out.gauge("dfnode_members", members, float64(len(servers)-voters), "role", "nonvoter")
	for name, id := range byName {
		progress := s.Log.Transport.Progress(id, term)
		lag := max(r.LastIndex(), progress.Match) - progress.Match
		out.gauge("dfnode_peer_up", "At the leader: 1 if the peer answered the latest request.", oneIf(progress.Reachable), "peer", name)
		out.gauge("dfnode_peer_lag_entries", "At the leader: the entries that the peer is not known to hold.", float64(lag), "peer", name)
	}
}

func (s scrape) collectState(out samples) {
	stats := s.machine.Stats()
	limited := func(name, what string, used, most int64) {
		out.gauge("dfnode_"+name, what+".", float64(used))
		out.gauge("dfnode_max_"+name, "The limit of dfnode_"+name+".", float64(most))
	}
	limited("state_bytes", "The memory that the replicated state takes", stats.Usage.StateBytes, stats.Limits.MaxStateBytes)
	limited("objects", "Barriers, jobs and other named objects", stats.Usage.Objects, stats.Limits.MaxObjects)
	limited("callers", "Clients that hold a caller ID", stats.Usage.Callers, stats.Limits.MaxCallers)
	limited("waits", "Writes that wait", stats.Usage.Waits, stats.Limits.MaxWaits)
	for number, name := range pb.JobState_name {
		if state := strings.ToLower(strings.TrimPrefix(name, "JOB_STATE_")); number != 0 {
			out.gauge("dfnode_jobs", "Jobs by state.", float64(stats.Jobs[pb.JobState(number)]), "state", state)
		}
	}
	out.gauge("dfnode_tasks", "Live tasks of all jobs.", float64(stats.Tasks))
	for _, g := range stats.Gauges {
		out.gauge(g.Metric, g.Help, g.Value, g.Labels...)
	}
	out.counter("dfnode_evictions_total", "Tasks evicted while this node led.", stats.Evictions)
	out.counter("dfnode_overload_refusals_total", RefusalsHelp, stats.Refused+s.Service.Refusals.Load(), "stage", "leader")
	for path, outcomes := range stats.Calls {
		method := strings.TrimPrefix(path, "/dfnode.v1.")
		for number, count := range outcomes {
			if number == 0 || count > 0 {
				out.counter("dfnode_calls_total", "Calls that this node answered as leader.", count, "method", method, "code", code.Code(number).String())
			}
		}
	}
}
