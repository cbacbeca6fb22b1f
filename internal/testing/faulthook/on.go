//go:build faults

package faulthook

import (
	"fmt"
	"os"
	"sync"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/faulthook/disk"
)

// The hooks are global so that the product need not pass them around.
var (
	settingsFile = os.Getenv(control.Variable)
	atStart      = current()
)

func init() {
	if atStart.DataDir == "" {
		return
	}
	if err := interceptSyncs(disk.New(atStart.DataDir)); err != nil {
		fmt.Fprintln(os.Stderr, "faulthook: no disk faults on this system:", err)
	}
}

func current() control.Settings {
	settings, err := control.Read(settingsFile)
	if err != nil {
		panic(fmt.Sprintf("this build is only for the fault-injection harness, which sets %s: %v", control.Variable, err))
	}
	return settings
}

// Planted reports whether the process is to have a bug.
func Planted(bug Bug) bool { return atStart.Bug == string(bug) }

// Scaled shrinks a size in bytes.
func Scaled(bytes int) int { return bytes >> 8 }

// Now is time.Now, moved by the jumps so far.
func Now() time.Time { return time.Now().Add(current().ClockAhead) }

// ReadLocally is the body of [StaleFollowerReads]: it swaps the leader's answers to reads for those of read.
func ReadLocally(leader wire.Stream, read func(*pb.Call) *pb.Reply) wire.Stream {
	return &localReads{Stream: leader, read: read}
}

type localReads struct {
	wire.Stream
	read  func(*pb.Call) *pb.Reply
	calls sync.Map // by number
}

func (s *localReads) Send(request *pb.StreamRequest) error {
	for _, call := range request.GetReads() {
		s.calls.Store(call.GetNumber(), call)
	}
	return s.Stream.Send(request)
}

func (s *localReads) Recv() (*pb.StreamResponse, error) {
	response, err := s.Stream.Recv()
	for i, reply := range response.GetReads() {
		if call, found := s.calls.LoadAndDelete(reply.GetNumber()); found {
			response.Reads[i] = s.read(call.(*pb.Call))
		}
	}
	return response, err
}
