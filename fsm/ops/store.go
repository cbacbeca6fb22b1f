package fsm

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/state/consume"
)

var storeMethods = []method{
	write(pb.StoreService_SetKey_FullMethodName, stores, setKey),
	consumes(pb.StoreService_UpdateStore_FullMethodName, updateStore),
	write(pb.StoreService_SendTensor_FullMethodName, stores, sendTensor),
	consumes(pb.StoreService_ReceiveTensor_FullMethodName, receiveTensor),
	write(pb.StoreService_AbortRendezvous_FullMethodName, free, abortRendezvous),
	write(pb.StoreService_ResetRendezvous_FullMethodName, free, resetRendezvous),
	read(pb.StoreService_GetKeys_FullMethodName, getKeys),
	read(pb.StoreService_ListKeys_FullMethodName, listKeys),
}

// keySet is shared by every set, which is the commonest write.
var keySet = outcome{reply: Success(&pb.SetKeyResponse{}).built()}

func setKey(t *tx, r *pb.SetKeyRequest) (outcome, error) {
	return keySet, changeAnyJob(t, r.Store.GetJob(), func(j *collective.Job) error { return j.Set(t.now, r.Store, r.Key, r.Value) })
}

// updateStore checks for room itself, so that a full cluster still serves deletes and pops.
func updateStore(t *tx, r *pb.UpdateStoreRequest, limit consume.Limit) (outcome, error) {
	if slices.ContainsFunc(r.Operations, collective.Stores) {
		if err := t.roomForGrowth(r, collective.UpdateGrowth(r.Operations)); err != nil {
			return outcome{}, err
		}
	}
	var response pb.UpdateStoreResponse
	err := changeAnyJob(t, r.Store.GetJob(), func(j *collective.Job) (err error) {
		response.Results, err = j.Update(t.now, r.Store, r.Operations, limit)
		return err
	})
	return done(&response), err
}

func getKeys(s *state, request *pb.GetKeysRequest) (proto.Message, error) {
	return viewAnyJob(s, request.Store.GetJob(), func(j *collective.Job) (proto.Message, error) { return j.Get(request) })
}

func listKeys(s *state, request *pb.ListKeysRequest) (proto.Message, error) {
	return viewAnyJob(s, request.Store.GetJob(), func(j *collective.Job) (proto.Message, error) {
		entries, err := j.List(request)
		if err != nil {
			return nil, err
		}
		items, next, err := pageOf(request.PageSize, entries, (*pb.StoreEntry).GetKey)
		return &pb.ListKeysResponse{Entries: items, NextPageToken: next}, err
	})
}
