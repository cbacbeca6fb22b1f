package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// SyncPoint holds parties until all have arrived, round after round. It needs no creating.
//
// A SyncPoint is only a name on a Client, and is safe for concurrent use.
type SyncPoint struct {
	client *Client
	id     *pb.SyncPointID
}

// SyncPoint returns a sync point that belongs to no job.
func (c *Client) SyncPoint(name string) *SyncPoint {
	return &SyncPoint{client: c, id: &pb.SyncPointID{Name: name}}
}

// SyncPoint returns a sync point of one generation, or with zero of the whole job.
func (j *Job) SyncPoint(generation uint64, name string) *SyncPoint {
	return &SyncPoint{client: j.client, id: &pb.SyncPointID{Name: name, Job: j.name, Generation: generation}}
}

// SyncOption adjusts an arrival. All the parties of a round must agree on who they are.
type SyncOption func(*syncSettings)

type syncSettings struct {
	request pb.ArriveRequest
	// amongNobody must not be sent, since an empty list there stands for the whole generation.
	amongNobody bool
}

// WithParties waits for any n different IDs.
func WithParties(n int) SyncOption { return func(s *syncSettings) { s.request.Parties = int64(n) } }

// Among waits for these IDs, which in a job are names of tasks. With none, the arrival fails with [ErrInvalid].
func Among(ids ...string) SyncOption {
	return func(s *syncSettings) { s.request.Among, s.amongNobody = ids, len(ids) == 0 }
}

// Alongside brings further tasks to a round for every member of a generation, in one call.
func Alongside(tasks ...string) SyncOption {
	return func(s *syncSettings) { s.request.Alongside = tasks }
}

// InRound names the round, which makes the arrival safe to repeat: a released round answers its
// parties again at once, and fails with [ErrRoundOver] for others.
func InRound(round uint64) SyncOption { return func(s *syncSettings) { s.request.Round = &round } }

// WithRetention sets how long the sync point is remembered once nobody waits. The default is an hour.
func WithRetention(d time.Duration) SyncOption {
	return func(s *syncSettings) { s.request.Retention = wire.OptionalDuration(d) }
}

// Arrive waits until the round has all its parties, and returns its number. Without [WithParties] or
// [Among], they are the members of the generation, and id is a task's name. Calls with one ID count
// once. A call that times out is not counted, and its error says who is missing. In a job, the wait
// fails with [ErrMemberDied] as soon as a task that it depends on is lost.
func (p *SyncPoint) Arrive(ctx context.Context, id string, options ...SyncOption) (round uint64, err error) {
	return p.arrive(ctx, id, nil, options)
}

// Contribute is Arrive with a value of at most 64 KiB, which [SyncPoint.Values] returns.
func (p *SyncPoint) Contribute(ctx context.Context, id string, value []byte, options ...SyncOption) (round uint64, err error) {
	return p.arrive(ctx, id, value, options)
}

// Gather is Contribute and then Values.
func (p *SyncPoint) Gather(ctx context.Context, id string, value []byte, options ...SyncOption) ([]Party, error) {
	round, err := p.arrive(ctx, id, value, options)
	if err != nil {
		return nil, err
	}
	return p.Values(ctx, round)
}

func (p *SyncPoint) arrive(ctx context.Context, id string, value []byte, options []SyncOption) (uint64, error) {
	s := &syncSettings{request: pb.ArriveRequest{Point: p.id, Id: id, Value: value}}
	for _, option := range options {
		option(s)
	}
	if s.amongNobody {
		return 0, publicError(fault.Invalid.Errorf("Among needs at least one ID"))
	}
	if p.id.GetGeneration() == 0 {
		if err := p.client.checkFence(ctx, p.id.GetJob()); err != nil {
			return 0, err
		}
	}
	response, err := invoke[pb.ArriveResponse](ctx, p.client, pb.SyncService_Arrive_FullMethodName, &s.request)
	return response.GetRound(), err
}

// Party is an ID with the value that it brought.
type Party struct {
	ID    string
	Value []byte
}

// Values returns the parties of a released round in the order of their IDs. The latest four rounds are
// remembered, and older ones up to 4 MiB; any other fails with [ErrRoundOver].
func (p *SyncPoint) Values(ctx context.Context, round uint64) ([]Party, error) {
	convert := func(party *pb.Party) Party { return Party{party.GetId(), party.GetValue()} }
	return collect(paged(convert, func(token string) ([]*pb.Party, string, error) {
		response, err := invoke[pb.GetRoundResponse](ctx, p.client, pb.SyncService_GetRound_FullMethodName,
			&pb.GetRoundRequest{Point: p.id, Round: round, PageToken: token})
		return response.GetParties(), response.GetNextPageToken(), err
	}))
}

// SyncPointInfo is a sync point at one instant.
type SyncPointInfo struct {
	Name       string
	Generation uint64
	// Round is the open one, or the next if nobody waits.
	Round uint64
	// Parties is how many the open round needs, and Arrived how many it has.
	Parties, Arrived int
	// Waiting and Missing name the first of each, as far as their IDs are known.
	Waiting []string
	Missing []MissingParty
	// Age is the time since the round opened.
	Age time.Duration
}

// Absence says why a party is not at a sync point. More may be added.
type Absence string

const (
	// AbsenceNeverJoined is a name that no task of the job has.
	AbsenceNeverJoined Absence = "never_joined"
	// AbsenceDead is a task that was lost.
	AbsenceDead Absence = "dead"
	// AbsenceAlive is a task that lives, and is late.
	AbsenceAlive Absence = "alive"
	// AbsenceSuspected is a task that the leader has lost touch with, and has not yet evicted.
	AbsenceSuspected Absence = "suspected"
	// AbsenceGaveUp is a party that arrived in this round, and timed out or withdrew.
	AbsenceGaveUp Absence = "gave_up"
)

// MissingParty is a party that a round waits for.
type MissingParty struct {
	ID string
	// Absence is empty if nothing is known.
	Absence Absence
	// WaitingAt names some of the job's other sync points at which it waits.
	WaitingAt []string
	// Rank is the task's, or nil if it is not a member.
	Rank *int
}

func syncPointInfo(p *pb.SyncPoint) SyncPointInfo {
	return SyncPointInfo{
		Name: p.GetId().GetName(), Generation: p.GetId().GetGeneration(), Round: p.GetRound(),
		Parties: int(p.GetParties()), Arrived: int(p.GetArrived()), Waiting: p.GetWaiting(), Age: p.GetAge().AsDuration(),
		Missing: convertAll(p.GetMissing(), func(m *pb.MissingParty) MissingParty {
			missing := MissingParty{ID: m.GetId(), Absence: Absence(wire.EnumWord(m.GetAbsence())), WaitingAt: m.GetWaitingAt()}
			if m.Rank != nil {
				missing.Rank = new(int(*m.Rank))
			}
			return missing
		}),
	}
}

// Info says who waits and who is missing, naming up to maxNames of each; zero stands for 1,000.
func (p *SyncPoint) Info(ctx context.Context, maxNames int) (SyncPointInfo, error) {
	response, err := invoke[pb.GetSyncPointResponse](ctx, p.client, pb.SyncService_GetSyncPoint_FullMethodName,
		&pb.GetSyncPointRequest{Point: p.id, MaxNames: int64(maxNames)})
	return syncPointInfo(response.GetPoint()), err
}

// SyncPoints yields the sync points of no job whose names start with prefix, in the order of their names.
func (c *Client) SyncPoints(ctx context.Context, prefix string) iter.Seq2[SyncPointInfo, error] {
	return c.syncPoints(ctx, "", prefix)
}

// SyncPoints yields the job's sync points at which parties wait.
func (j *Job) SyncPoints(ctx context.Context) iter.Seq2[SyncPointInfo, error] {
	return j.client.syncPoints(ctx, j.name, "")
}

func (c *Client) syncPoints(ctx context.Context, job, prefix string) iter.Seq2[SyncPointInfo, error] {
	return paged(syncPointInfo, func(token string) ([]*pb.SyncPoint, string, error) {
		response, err := invoke[pb.ListSyncPointsResponse](ctx, c, pb.SyncService_ListSyncPoints_FullMethodName,
			&pb.ListSyncPointsRequest{Job: job, Prefix: prefix, PageToken: token})
		return response.GetPoints(), response.GetNextPageToken(), err
	})
}
