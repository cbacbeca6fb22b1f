package statuspage

import (
	"cmp"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// view is all that the templates show.
type view struct {
	Query        query
	Node, Viewer string
	Status       *pb.StatusResponse
	// failed says that the state, or a part of it, could not be read.
	failed   bool
	Findings []finding

	Limits *pb.GetLimitsResponse
	// Cards are the jobs that are shown with their ranks, and are not among Jobs.Items.
	Cards      []*job
	Jobs       section[*pb.Job]
	SyncPoints section[*pb.SyncPoint]
	Barriers   section[*barrier]
	dataflow
}

type barrier struct {
	*pb.Barrier
	Oldest []*pb.IncompleteKey
}

// oldestKeys is how many incomplete keys of a barrier are named.
const oldestKeys = 2

func (v *view) load(r reader) {
	loaders := []func(reader) error{v.loadJobs, v.loadSyncPoints, v.loadBarriers, v.loadLocks, v.loadGraphs, v.loadLists, v.loadVariables, v.loadFunctions}
	if v.Query.Job != "" {
		loaders = []func(reader) error{v.loadJob}
	}
	err := v.loadFindings(r)
	var reads errgroup.Group
	for _, load := range append(loaders, v.loadLimits) {
		reads.Go(func() error { return load(r) })
	}
	if err := cmp.Or(err, reads.Wait()); err != nil {
		v.failed = true
		v.addFindings(&pb.Finding{Kind: "page", Severe: true, Text: "could not be read in full: " + fault.From(err).Message})
	}
}

// Empty reports whether the state was read, and has nothing to show.
func (v *view) Empty() bool {
	return v.Limits != nil && !v.failed && len(v.Cards)+v.Jobs.Count+v.SyncPoints.Count+v.Barriers.Count+v.count() == 0
}

func (v *view) loadLimits(r reader) error {
	limits, err := read[pb.GetLimitsResponse](r, pb.LimitService_GetLimits_FullMethodName, &pb.GetLimitsRequest{})
	if err == nil {
		v.Limits = limits
	}
	return err
}

func syncPoints(r reader, job, prefix string) pager[*pb.SyncPoint] {
	return pages(r, pb.SyncService_ListSyncPoints_FullMethodName, (*pb.ListSyncPointsResponse).GetPoints, func(size int64, token string) proto.Message {
		return &pb.ListSyncPointsRequest{Job: job, Prefix: prefix, PageSize: size, PageToken: token}
	})
}

func (v *view) loadSyncPoints(r reader) error {
	return v.SyncPoints.load(v.Query, "sync", syncPoints(r, "", v.Query.Prefix), ranking[*pb.SyncPoint]{
		v.troubled("sync point"), func(p *pb.SyncPoint) string { return p.Id.GetName() }, func(p *pb.SyncPoint) int { return urgencyOf(p.Arrived > 0) },
	})
}

func (v *view) loadBarriers(r reader) error {
	barriers := func(response *pb.ListBarriersResponse) (all []*barrier) {
		for _, b := range response.Barriers {
			all = append(all, &barrier{Barrier: b})
		}
		return all
	}
	err := v.Barriers.load(v.Query, "barriers", pages(r, pb.BarrierService_ListBarriers_FullMethodName, barriers, func(size int64, token string) proto.Message {
		return &pb.ListBarriersRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*barrier]{v.troubled("barrier"), (*barrier).GetName, func(b *barrier) int { return urgencyOf(b.WaitingTakes+b.WaitingInserts > 0) }})
	if err != nil {
		return err
	}
	return forEach(v.Barriers.Items, func(b *barrier) error {
		if b.Incomplete == 0 {
			return nil
		}
		response, err := read[pb.ListIncompleteResponse](r, pb.BarrierService_ListIncomplete_FullMethodName, &pb.ListIncompleteRequest{Name: b.Name, PageSize: oldestKeys})
		b.Oldest = response.Keys
		return err
	})
}

// Bar is drawn to the capacity, or without one to what the barrier holds.
func (b *barrier) Bar() []segment {
	return bar(b.Options.GetCapacity(), segment{Class: "ready", count: b.Ready}, segment{Class: "leased", count: b.Leased}, segment{Class: "pending", count: b.Incomplete})
}

// forEach reads more about several objects at once, and passes over those that have gone or moved on meanwhile.
func forEach[Item any](items []Item, load func(Item) error) error {
	var reads errgroup.Group
	for _, item := range items {
		reads.Go(func() error {
			if err := load(item); !fault.NotFound.Has(err) && !fault.StaleGeneration.Has(err) && !fault.JobEnded.Has(err) {
				return err
			}
			return nil
		})
	}
	return reads.Wait()
}

// urgencyOf weighs conditions that are in rising order of urgency.
func urgencyOf(conditions ...bool) (urgency int) {
	for i, holds := range conditions {
		if holds {
			urgency = i + 1
		}
	}
	return urgency
}
