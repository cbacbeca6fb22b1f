package barrier

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// savedPipeline returns nil for a barrier that uses none of it, as none does at level 1.
func (b *Barrier) savedPipeline() *statepb.Pipeline {
	saved := &statepb.Pipeline{
		ComponentNames: b.Names, Labelled: b.labelled, MinVersion: b.minVersion, Dropped: b.dropped, Late: b.late,
		Shared: b.rounds.shared, ForgottenRound: b.rounds.forgotten,
		Stages: int64(len(b.stages)), Claims: int64(b.claims.byToken.Len()), Rounds: int64(b.rounds.byNumber.Len()),
	}
	if proto.Size(saved) == 0 {
		return nil
	}
	return saved
}

func (b *Barrier) savePipeline(w *record.Writer) {
	for _, s := range b.stages {
		saved := &statepb.Stage{Reads: uint64(s.Reads), Writes: uint64(s.Writes), Done: s.done}
		for ticket, c := range s.line.Scan {
			saved.Line = append(saved.Line, &statepb.Stage_Waiting{Ticket: ticket, Count: c.Count, Lease: int64(c.Lease)})
		}
		w.Write(saved)
	}
	for token, c := range b.claims.byToken.Scan {
		saved := &statepb.KeyClaim{Token: token, Deadline: int64(c.end), Reads: uint64(c.Reads), Writes: uint64(c.Writes)}
		for _, k := range b.claims.keysOf(token) {
			saved.Keys = append(saved.Keys, &statepb.KeyClaim_Key{Key: k.key, Index: k.index, Position: k.position})
		}
		w.Write(saved)
	}
	saveTuple := b.tupleSaver(w)
	for number, r := range b.rounds.byNumber.Scan {
		w.Write(&statepb.SharedRound{Share: saveShare(Share{Round: number, Shares: int64(len(r.shares)), Balance: r.balance}), Count: r.count, Taken: r.taken})
		for _, run := range slices.Concat(r.shares...) {
			for i := range run.Keys() {
				saveTuple(run, i)
			}
		}
	}
}

func saveShare(s Share) *statepb.BarrierShare {
	if s == (Share{}) {
		return nil
	}
	return &statepb.BarrierShare{Round: s.Round, Index: s.Index, Shares: s.Shares, Balance: uint64(s.Balance)}
}

func loadShare(s *statepb.BarrierShare) Share {
	return Share{s.GetRound(), s.GetIndex(), s.GetShares(), Set(s.GetBalance())}
}

func (b *Barrier) loadPipeline(r *record.Reader, head *statepb.Pipeline) {
	if head == nil {
		return
	}
	b.labelled, b.versions = head.Labelled, versions{head.MinVersion, head.Dropped, head.Late}
	b.rounds.shared, b.rounds.forgotten = head.Shared, head.ForgottenRound
	for saved := range record.Each[statepb.Stage](r, head.Stages) {
		s := &knownStage{Stage: Stage{Set(saved.Reads), Set(saved.Writes)}, done: saved.Done}
		for _, c := range saved.Line {
			s.line.Set(c.Ticket, Claim{s.Stage, c.Count, time.Duration(c.Lease)})
		}
		if b.stages = append(b.stages, s); !b.All().covers(s.Reads | s.Writes) {
			r.Fail(errInconsistent)
		}
		b.incomplete.indexStates()
	}
	for saved := range record.Each[statepb.KeyClaim](r, head.Claims) {
		s := b.stage(Stage{Set(saved.Reads), Set(saved.Writes)})
		if s == nil || len(saved.Keys) == 0 {
			r.Fail(errInconsistent)
			return
		}
		for _, k := range saved.Keys {
			b.claims.hold(heldKey{saved.Token, k.Key, k.Index, k.Position})
		}
		s.claimed += int64(len(saved.Keys))
		b.claims.open(saved.Token, claim{s.Stage, time.Duration(saved.Deadline), len(saved.Keys)}, nil)
	}
	for saved := range record.Each[statepb.SharedRound](r, head.Rounds) {
		share := loadShare(saved.Share)
		if b.checkShare(Take{Count: saved.Count, Share: share}) != nil || int64(len(saved.Taken)) != share.Shares {
			r.Fail(errInconsistent)
			return
		}
		loaded := round{saved.Count, share.Balance, make([][]*Run, share.Shares), saved.Taken}
		for i := range loaded.shares {
			b.loadTuples(r, saved.Count/share.Shares, func(run *Run) { loaded.shares[i] = append(loaded.shares[i], run) })
		}
		b.rounds.byNumber.Set(share.Round, loaded)
		b.rounds.account(loaded, +1)
	}
}
