package replog

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Servers returns the latest configuration, committed or not.
func (l *Log) Servers() []raft.Server {
	if r := l.running.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

// Voters returns those of the servers that vote.
func (l *Log) Voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(l.Servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

// Server looks one up in the latest configuration.
func (l *Log) Server(id raft.ServerID) (raft.Server, bool) {
	for _, server := range l.Servers() {
		if server.ID == id {
			return server, true
		}
	}
	return raft.Server{}, false
}

// IsVoter goes by the latest configuration.
func (l *Log) IsVoter(id raft.ServerID) bool {
	server, ok := l.Server(id)
	return ok && server.Suffrage == raft.Voter
}

// HasServer reports whether one of the servers has the ID.
func HasServer(servers []raft.Server, id raft.ServerID) bool {
	return slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id })
}

// bootstrap gives a founder its first entry, unless it has had it.
func (l *Log) bootstrap() error {
	founders := l.Dir.Identity().Founders
	last, _ := l.Dir.Log.LastIndex()
	if last > 0 || l.Dir.Log.SnapshotIndex() > 0 || !slices.Contains(founders, string(l.ID)) {
		return nil
	}
	var members raft.Configuration
	for _, id := range founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return raft.BootstrapCluster(l.raftConfig(), l.Dir.Log, termless{l.Dir.Log}, l.Dir.Snapshots, l.Transport, members)
}

// termless lets a bootstrap be repeated that stopped between its two writes,
// the term and the entry.
type termless struct{ raft.StableStore }

func (termless) GetUint64([]byte) (uint64, error) { return 0, nil }
