package cluster

import (
	"slices"

	"github.com/hashicorp/raft"
)

// servers returns the latest configuration, committed or not.
func (l *raftLog) servers() []raft.Server {
	if r := l.running.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

// voters returns those of the servers that vote.
func (l *raftLog) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(l.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

// server looks one up in the latest configuration.
func (l *raftLog) server(id raft.ServerID) (raft.Server, bool) {
	for _, server := range l.servers() {
		if server.ID == id {
			return server, true
		}
	}
	return raft.Server{}, false
}

// isVoter goes by the latest configuration.
func (l *raftLog) isVoter(id raft.ServerID) bool {
	server, ok := l.server(id)
	return ok && server.Suffrage == raft.Voter
}

// hasServer reports whether one of the servers has the ID.
func hasServer(servers []raft.Server, id raft.ServerID) bool {
	return slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id })
}

// bootstrap gives a founder its first entry, unless it has had it.
func (l *raftLog) bootstrap() error {
	founders := l.dir.Identity().Founders
	last, _ := l.dir.Log.LastIndex()
	if last > 0 || l.dir.Log.SnapshotIndex() > 0 || !slices.Contains(founders, string(l.id)) {
		return nil
	}
	var members raft.Configuration
	for _, id := range founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return raft.BootstrapCluster(l.raftConfig(), l.dir.Log, termless{l.dir.Log}, l.dir.Snapshots, l.transport, members)
}

// termless lets a bootstrap be repeated that stopped between its two writes,
// the term and the entry.
type termless struct{ raft.StableStore }

func (termless) GetUint64([]byte) (uint64, error) { return 0, nil }
