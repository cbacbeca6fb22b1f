package maintain

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
)

// Remains is what the data directory of a stopped node holds.
type Remains struct {
	Name, ClusterID string
	// Of several survivors, the one with the highest LastTerm, and then LastIndex, has lost least.
	LastTerm, LastIndex uint64
	// Others names the other members.
	Others []string
	// Objects counts by kind what the whole log leads to.
	Objects map[string]int64
	// NewClusterID is set once the node has been made a cluster of its own.
	NewClusterID string
}

// Recover reads a stopped node's data directory, and with rewrite makes that node the only member of a new
// cluster that has its state. Every entry in its log counts, committed or not, and any that it lacks is lost.
func Recover(dataDir string, rewrite bool) (remains Remains, err error) {
	name, err := storage.OwnerOf(dataDir)
	if err != nil {
		return remains, err
	}
	dir, err := storage.Open(dataDir, name, slog.New(slog.DiscardHandler), func(error) {})
	if err != nil {
		return remains, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	s := salvage{dir: dir, machine: ops.NewMachine()}
	if err := s.replay(); err != nil {
		return remains, fmt.Errorf("data directory %s: %w", dataDir, err)
	}
	if s.index == 0 {
		return remains, fmt.Errorf("data directory %s holds nothing to recover: %s never received its cluster's log", dataDir, name)
	}
	remains = Remains{Name: name, ClusterID: dir.Identity().ClusterID, LastTerm: s.term, LastIndex: s.index, Objects: s.machine.Freeze().Summary().Objects}
	for _, server := range s.members.Servers {
		if string(server.ID) != dir.Identity().ID {
			remains.Others = append(remains.Others, storage.NameOf(string(server.ID)))
		}
	}
	slices.Sort(remains.Others)
	if rewrite {
		err = s.standAlone()
		remains.NewClusterID = dir.Identity().ClusterID
	}
	return remains, err
}

// salvage is a data directory with the state that its snapshot and whole log lead to.
type salvage struct {
	dir         *storage.Dir
	machine     *fsm.Machine
	members     raft.Configuration
	index, term uint64
}

func (s *salvage) replay() error {
	if err := s.loadSnapshot(); err != nil {
		return err
	}
	for last, _ := s.dir.Log.LastIndex(); s.index < last; {
		var entry raft.Log
		if err := s.dir.Log.GetLog(s.index+1, &entry); err != nil {
			return err
		}
		s.index, s.term = entry.Index, entry.Term
		switch entry.Type {
		case raft.LogConfiguration:
			s.members = raft.DecodeConfiguration(entry.Data)
		case raft.LogCommand:
			if _, err := s.machine.Apply(entry.Index, entry.Term, entry.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *salvage) loadSnapshot() error {
	list, err := s.dir.Snapshots.List()
	if err != nil || len(list) == 0 {
		return err
	}
	meta, state, err := s.dir.Snapshots.Open(list[0].ID)
	if err != nil {
		return err
	}
	defer state.Close()
	s.index, s.term, s.members = meta.Index, meta.Term, meta.Configuration
	return s.machine.Restore(state)
}

// standAlone takes a new cluster ID before it drops the other members, so that no old member, nor a crash
// between the two, can ever mix the two histories. After such a crash, it can be run again.
func (s *salvage) standAlone() error {
	identity := s.dir.Identity()
	identity.ClusterID, identity.Founders, identity.WasVoter = members.ClusterIDOf([]string{rand.Text()}), []string{identity.ID}, true
	if err := errors.Join(s.dir.SetAddresses(nil), s.dir.SetIdentity(identity)); err != nil {
		return err
	}
	// There is no one left to catch up with, and what the old cluster committed no longer binds.
	starts := s.dir.Log.Starts()
	starts.RolledBack = false
	if err := errors.Join(s.dir.Log.SetStarts(starts), s.dir.SetWitnessed(storage.Witnessed{})); err != nil {
		return err
	}
	index := s.index + 1
	s.machine.Recover(index, wallClock(), mathrand.Uint64())
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(identity.ID), Address: raft.ServerAddress(identity.ID)}}}
	_, encoder := raft.NewInmemTransport("") // the store wants one only to encode the members
	sink, err := s.dir.Snapshots.Create(raft.SnapshotVersionMax, index, s.term, alone, index, encoder)
	if err != nil {
		return err
	}
	if _, err := s.machine.Freeze().WriteTo(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
