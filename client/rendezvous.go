package client

import (
	"context"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Rendezvous hands tensors from senders to receivers, each key once.
type Rendezvous struct {
	client *Client
	// It is that of a store, or else of a step.
	store *pb.StoreID
	step  string
}

// Rendezvous returns the store's rendezvous.
func (s *Store) Rendezvous() *Rendezvous { return &Rendezvous{client: s.client, store: s.writeID()} }

// Send leaves a tensor under a key, without waiting. A second fails with [ErrExists].
func (r *Rendezvous) Send(ctx context.Context, key string, value tensor.Tensor) error {
	_, err := invoke[pb.SendTensorResponse](ctx, r.client, pb.StoreService_SendTensor_FullMethodName,
		&pb.SendTensorRequest{Store: r.store, Step: r.step, Key: key, Tensor: wire.TensorToProto(value)})
	return err
}

// Receive waits for the tensor under a key, and removes it. It fails with [ErrExists] if another call
// has received the key or waits for it.
func (r *Rendezvous) Receive(ctx context.Context, key string) (tensor.Tensor, error) {
	response, err := invoke[pb.ReceiveTensorResponse](ctx, r.client, pb.StoreService_ReceiveTensor_FullMethodName,
		&pb.ReceiveTensorRequest{Store: r.store, Step: r.step, Key: key})
	if err != nil {
		return tensor.Tensor{}, err
	}
	received, err := wire.TensorFromProto(response.GetTensor())
	return received, publicError(err)
}

// Abort drops every tensor, and fails waiting and later calls with [ErrRendezvousAborted].
func (r *Rendezvous) Abort(ctx context.Context, reason string) error {
	_, err := invoke[pb.AbortRendezvousResponse](ctx, r.client, pb.StoreService_AbortRendezvous_FullMethodName,
		&pb.AbortRendezvousRequest{Store: r.store, Step: r.step, Reason: validText(reason)})
	return err
}

// Reset frees the keys that start with prefix for another use, and fails the calls that wait for them.
// An empty prefix also lifts an abort.
func (r *Rendezvous) Reset(ctx context.Context, prefix string) error {
	_, err := invoke[pb.ResetRendezvousResponse](ctx, r.client, pb.StoreService_ResetRendezvous_FullMethodName,
		&pb.ResetRendezvousRequest{Store: r.store, Step: r.step, Prefix: prefix})
	return err
}
