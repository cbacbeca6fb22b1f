package replog

import (
	"testing"

	"github.com/hashicorp/raft"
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
