package replog

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

func TestOnlyCommandsThatNeedAFollowerAreStoredBehind(t *testing.T) {
	command, members := &raft.Log{Type: raft.LogCommand}, &raft.Log{Type: raft.LogConfiguration}
	if !needFollower([]*raft.Log{command, command}, 2) {
		t.Error("commands wait for the leader's disk")
	}
	if needFollower([]*raft.Log{command}, 1) || needFollower([]*raft.Log{command, members}, 2) {
		t.Error("entries that may commit without a follower are stored behind")
	}
}

// ignoring is a state machine that keeps nothing, and is never saved.
type ignoring struct{ StateMachine }

func (ignoring) Apply(_, _ uint64, _ []byte) (any, error) { return nil, nil }
func (ignoring) Index() uint64                            { return 0 }
func (ignoring) Size() int64                              { return 0 }
func (ignoring) Levels() (_, _ uint32)                    { return 1, 1 }

// No follower's answer would hold a lone voter back, so it would acknowledge what is not yet on its disk.
func TestALoneVoterWritesBeforeItCommits(t *testing.T) {
	t.Parallel()
	logger := slog.New(slog.DiscardHandler)
	dir, err := storage.Open(t.TempDir(), "n1", logger, func(error) {})
	check(t, err)
	defer dir.Close()
	identity := dir.Identity()
	identity.ClusterID, identity.Founders = "c", []string{identity.ID}
	check(t, dir.SetIdentity(identity))
	var stall atomic.Bool
	writing, proceed := make(chan struct{}), make(chan struct{})
	dir.Log.OnAppend = func(time.Duration) {
		if stall.Swap(false) {
			close(writing)
			<-proceed
		}
	}

	ctx, stop := context.WithCancelCause(t.Context())
	l, err := Open(ctx, dir, ignoring{}, Config{
		Listen: "127.0.0.1:0", ElectionTimeout: time.Minute, SnapshotBytes: 1 << 30, Stop: stop, Logger: logger,
	})
	check(t, err)
	defer func() { stop(nil); _ = l.Interrupt(); l.Wait() }()
	committed := make(chan error, 1)
	check(t, l.Start(func(ctx context.Context, log *Proposer) error {
		dir.Log.AwaitWrites()
		stall.Store(true)
		_, err := log.Commit(ctx, []byte("entry"))
		committed <- err
		return nil
	}, func() {}))
	check(t, l.CampaignEarly(1))

	<-writing
	select {
	case err := <-committed:
		t.Errorf("the commit ended with %v during the write", err)
		committed <- nil
	case <-time.After(200 * time.Millisecond):
	}
	close(proceed)
	check(t, <-committed)
}
