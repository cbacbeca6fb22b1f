package ops

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/consume"
)

var storeMethods = []fsm.Method{
	fsm.Write(setKey),
	fsm.Write(holdKey),
	fsm.Consumes(updateStore),
	fsm.Write(sendTensor),
	fsm.Consumes(receiveTensor),
	fsm.Write(abortRendezvous),
	fsm.Write(resetRendezvous),
	fsm.Read(getKeys),
	fsm.Read(listKeys),
}

// keySet is shared by every set, which is the commonest write.
var keySet = fsm.Replied(fsm.Success(&pb.SetKeyResponse{}).Built())

func setKey(t *fsm.Tx, r *pb.SetKeyRequest) (fsm.Outcome, error) {
	return keySet, changeAnyJob(t, r.Store.GetJob(), func(j *collective.Job) error { return j.Set(t.Now, r.Store, r.Key, r.Value) })
}

func holdKey(t *fsm.Tx, r *pb.HoldKeyRequest) (fsm.Outcome, error) {
	job := r.Store.GetJob()
	return fsm.Parked(jobs.Key(job), 0), changeAnyJob(t, job, func(j *collective.Job) error { return j.Hold(t.Now, t.Ticket(), r.Store, r.Key, r.Value) })
}

// updateStore checks for room itself, so that a full cluster still serves deletes and pops.
func updateStore(t *fsm.Tx, r *pb.UpdateStoreRequest, limit consume.Limit) (fsm.Outcome, error) {
	if slices.ContainsFunc(r.Operations, kv.Stores) {
		if err := t.RoomForGrowth(r, kv.UpdateGrowth(r.Operations)); err != nil {
			return fsm.Outcome{}, err
		}
	}
	var response pb.UpdateStoreResponse
	err := changeAnyJob(t, r.Store.GetJob(), func(j *collective.Job) (err error) {
		response.Results, err = j.Update(t.Now, r.Store, r.Operations, limit)
		return err
	})
	return fsm.Done(&response), err
}

func getKeys(s *fsm.State, request *pb.GetKeysRequest) (proto.Message, error) {
	return viewAnyJob(s, request.Store.GetJob(), func(j *collective.Job) (proto.Message, error) { return j.Get(request) })
}

func listKeys(s *fsm.State, request *pb.ListKeysRequest) (proto.Message, error) {
	return viewAnyJob(s, request.Store.GetJob(), func(j *collective.Job) (proto.Message, error) {
		entries, err := j.List(request)
		if err != nil {
			return nil, err
		}
		items, next, err := pageOf(request.PageSize, entries, (*pb.StoreEntry).GetKey)
		return &pb.ListKeysResponse{Entries: items, NextPageToken: next}, err
	})
}
