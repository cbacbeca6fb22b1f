package client

import (
	"bytes"
	"context"
	"io"
	"time"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/backup"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// SnapshotInfo describes a backup.
type SnapshotInfo struct {
	// ClusterID is that of the cluster that it was saved from, and Index the last log entry in it.
	ClusterID string
	Index     uint64
	SavedAt   time.Time
	// Version is the release that saved it.
	Version string
	// FormatLevel is the least that a cluster must work at to restore it.
	FormatLevel uint32
	// StateBytes is what it counts against [Limits].
	StateBytes int64
	// Objects counts barriers, jobs and the rest by kind.
	Objects map[string]int64
}

// SaveOptions adjust [Client.SaveSnapshot].
type SaveOptions struct {
	// Stale saves the replica of the first node to answer. It needs no quorum, and may lack recent writes.
	Stale bool
}

// SaveSnapshot writes a backup of the whole state to w, with every write acknowledged before the call,
// and checks it on the way. The cluster serves meanwhile. After an error, what w has got is of no use.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer, options SaveOptions) (SnapshotInfo, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var info backup.Info
	err := c.atOneNode(ctx, !options.Stale, func(conn *grpc.ClientConn) (again bool, err error) {
		begun := false
		stream, err := pb.NewSnapshotServiceClient(conn).SaveSnapshot(ctx, &pb.SaveSnapshotRequest{Stale: options.Stale})
		if err == nil {
			info, err = backup.Check(io.TeeReader(backup.Joined(func() ([]byte, error) {
				response, err := stream.Recv()
				begun = begun || err == nil
				return response.GetData(), err
			}), w))
		}
		return !begun && (fault.NoQuorum.Has(err) || fault.Uncertain(err)), err
	})
	return SnapshotInfo(info), err
}

// RestoreOptions adjust [Client.RestoreSnapshot].
type RestoreOptions struct {
	// Force allows replacing a state that holds objects, which otherwise fails with [ErrConflict].
	Force bool
}

// RestoreSnapshot replaces the cluster's state with the backup in r, on every node or on none. A damaged
// one fails with [ErrInvalid], and changes nothing.
//
// Whatever was written after the backup is undone. Leases, locks, claims and tasks end, and writes that
// were pending fail with [ErrOutcomeUnknown]. Tokens, versions and generations continue above all earlier ones.
func (c *Client) RestoreSnapshot(ctx context.Context, r io.Reader, options RestoreOptions) (SnapshotInfo, error) {
	var start bytes.Buffer
	head, err := backup.NewReader(io.TeeReader(r, &start))
	if err != nil {
		return SnapshotInfo{}, publicError(err)
	}
	return SnapshotInfo(head.Info), c.atOneNode(ctx, true, func(conn *grpc.ClientConn) (again bool, err error) {
		begun := false
		err = backup.Upload(ctx, conn, options.Force, func() (io.Reader, error) {
			begun = true
			return io.MultiReader(&start, r), nil
		})
		return !begun && fault.NoQuorum.Has(err), err
	})
}

// InspectSnapshot reads a whole backup, and describes it. A damaged one fails with [ErrInvalid].
func InspectSnapshot(r io.Reader) (SnapshotInfo, error) {
	info, err := backup.Check(r)
	return SnapshotInfo(info), publicError(err)
}
