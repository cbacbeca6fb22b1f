package xla

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/client"
	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	// failedPrefix and a sync point's name hold the code and message with which its barrier failed.
	failedPrefix = "xla-failed:"
	// Most barriers pass within glance, and so never look for a failure.
	glance = 50 * time.Millisecond
	// retention is how long a barrier that has passed can be asked for again.
	retention = time.Minute
)

// The states in a WatchResponse.
const (
	stateDisconnected = 2
	stateConnected    = 3
	stateFailed       = 4
)

// pointName is a name of its own for each use of a barrier, readable if it can be.
func pointName(id string, counter int64) string {
	name := fmt.Sprintf("%s#%d", id, counter)
	if wire.CheckName("barrier", name) != nil {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return name
}

// among returns the names of ranks in order, or nil if they are everyone.
func (p *process) among(ranks []int32) (names []string, err error) {
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	switch {
	case len(ranks) == 0:
		return nil, nil
	case ranks[0] < 0 || int(ranks[len(ranks)-1]) >= p.Size:
		return nil, fault.Invalid.Errorf("the list of processes goes beyond the %d of the job", p.Size)
	case !slices.Contains(ranks, int32(p.rank)):
		return nil, fault.Invalid.Errorf("process %d is not in its own list of processes", p.rank)
	case len(ranks) == p.Size:
		return nil, nil
	}
	for _, rank := range ranks {
		names = append(names, taskName(int(rank)))
	}
	return names, nil
}

// barrier fails for everyone once it has for one, as XLA's does. So all go on to its next use together.
func (p *process) barrier(ctx context.Context, r request) (proto.Message, error) {
	defer p.record.Await(activity.Barrier, r.key)()
	name := pointName(r.key, r.number)
	err := p.arrive(ctx, name, r)
	if err == nil {
		return &pb.BarrierResponse{Counter: r.number}, nil
	}
	if ctx.Err() == nil {
		err = p.settle(ctx, name, err)
	}
	return nil, payloadError{fmt.Errorf("barrier %q: %w", r.key, err), "BarrierError", &pb.BarrierError{Id: r.key, Counter: r.number}}
}

// amongOrAll waits for the tasks named, or with none for the whole generation.
func amongOrAll(tasks []string) []client.SyncOption {
	if len(tasks) == 0 {
		return nil
	}
	return []client.SyncOption{client.Among(tasks...)}
}

func (p *process) arrive(ctx context.Context, name string, r request) error {
	among, err := p.among(r.ranks)
	if err != nil {
		return err
	}
	timeout := time.Duration(min(max(r.timeoutMS, 1), wire.MaxDuration.Milliseconds())) * time.Millisecond
	waiting, giveUp := context.WithTimeout(ctx, timeout)
	defer giveUp()
	defer time.AfterFunc(glance, func() {
		if _, err := p.read(waiting, failedPrefix+name, true); err == nil {
			giveUp()
		}
	}).Stop()
	if options := append(amongOrAll(among), client.InRound(1), client.WithRetention(retention)); among == nil {
		err = p.arriveTogether(waiting, name, min(glance, timeout/4), slices.Clip(options))
	} else {
		_, err = p.generation.Sync(waiting, name, options...)
	}
	if errors.Is(err, client.ErrOutcomeUnknown) { // the time ran out during an outage
		if _, unreleased := p.generation.SyncPoint(name).Values(ctx, 1); unreleased == nil {
			return nil
		}
	}
	if err != nil && fault.From(err).Code == codes.Unavailable {
		return fault.Timeout.Errorf("timed out: %v", err)
	}
	return err
}

// settle records a barrier's failure, and returns the first that was recorded.
func (p *process) settle(ctx context.Context, name string, cause error) error {
	failure := fault.From(cause)
	first, err := p.generation.Store().Do(ctx, client.StoreOperation{
		Action: client.OpCompareAndSet, Key: failedPrefix + name, Value: append([]byte{byte(failure.Code)}, failure.Message...),
	})
	if err != nil || len(first.Value) == 0 || first.Value[0] == byte(codes.OK) {
		return cause
	}
	return fault.Kind{Code: codes.Code(first.Value[0])}.Errorf("%s", first.Value[1:])
}

func (p *process) cancelBarrier(ctx context.Context, r request) error {
	name := pointName(r.key, r.number)
	if _, err := p.generation.SyncPoint(name).Values(ctx, 1); err == nil {
		return fault.Precondition.Errorf("barrier %q has already passed", r.key)
	}
	_ = p.settle(ctx, name, cancelled.Errorf("process %d cancelled it", p.rank))
	return ctx.Err()
}

// roundKey names a released round.
type roundKey struct {
	generation, round uint64
	name              string
}

// alive waits for every listed process that lives, and gives them all the same list.
func (p *process) alive(ctx context.Context, ranks []int32) (proto.Message, error) {
	name := "live_devices"
	defer p.record.Await(activity.Barrier, name)()
	among, err := p.among(ranks)
	if err != nil {
		return nil, err
	}
	if among != nil {
		name += fmt.Sprintf("/%.8x", sha256.Sum256(fmt.Append(nil, among)))
	}
	point := p.generation.SyncPoint(name)
	round, err := point.Contribute(ctx, taskName(p.rank), binary.BigEndian.AppendUint64(nil, p.incarnation), amongOrAll(among)...)
	if err != nil {
		return nil, err
	}
	parties, err := p.rounds.Do(ctx, roundKey{p.generation.Generation, round, name}, func(ctx context.Context) ([]client.Party, error) {
		return point.Values(ctx, round)
	})
	// A longer name is a higher rank.
	parties = slices.SortedStableFunc(slices.Values(parties), func(a, b client.Party) int { return cmp.Compare(len(a.ID), len(b.ID)) })
	response := &pb.AliveResponse{}
	for _, party := range parties {
		var rank int32
		if _, err := fmt.Sscanf(party.ID, taskFormat, &rank); err != nil || len(party.Value) != 8 {
			return nil, fault.Internal.Errorf("%q is no JAX process", party.ID)
		}
		response.Ranks, response.Incarnations = append(response.Ranks, rank), append(response.Incarnations, binary.BigEndian.Uint64(party.Value))
	}
	return response, err
}

// watch returns the state of every process, once that is newer than the version known. No process ever
// comes back to a run, so the number of those that are gone will do for a version.
func (p *process) watch(ctx context.Context, known int64) (proto.Message, error) {
	for _, err := range p.generation.Task().Job().Watch(ctx) {
		if err != nil {
			return nil, err
		}
		roster, err := p.generation.Roster(ctx)
		if err != nil {
			return nil, err
		}
		response := &pb.WatchResponse{}
		for rank := range p.Size {
			response.Tasks = append(response.Tasks, &pb.TaskState{Rank: int32(rank), State: stateFailed})
		}
		response.Version = int64(p.Size)
		for _, member := range roster.Members {
			task := response.Tasks[member.Placement.World.Rank]
			switch task.Incarnation = member.Incarnation; member.State {
			case client.TaskAlive, client.TaskDraining:
				task.State = stateConnected
				response.Version--
			case client.TaskFinished, client.TaskLeft:
				task.State = stateDisconnected
			}
		}
		if response.Version > known {
			return response, nil
		}
	}
	return nil, ctx.Err()
}
