package backup

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Upload asks a node to restore a backup, which it opens once the leader is ready. It fails with
// fault.NoQuorum only before that, so another node may then be tried.
func Upload(ctx context.Context, conn *grpc.ClientConn, force bool, open func() (io.Reader, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewSnapshotServiceClient(conn).RestoreSnapshot(ctx)
	if err == nil {
		_ = stream.Send(&pb.RestoreSnapshotRequest{Force: force}) // Recv tells why it failed
		_, err = stream.Recv()
	}
	if err != nil && fault.From(err).Code == codes.Unavailable {
		return fault.NoQuorum.Errorf("%s", fault.From(err).Message)
	} else if err != nil {
		return err
	}
	file, err := open()
	if err != nil {
		return err
	}
	var sendErr error
	_, err = io.CopyBuffer(Sender(func(piece []byte) error {
		sendErr = stream.Send(&pb.RestoreSnapshotRequest{Data: piece})
		return sendErr
	}), file, make([]byte, PieceBytes))
	if err != nil && !errors.Is(sendErr, io.EOF) {
		return err
	}
	sent := err == nil && stream.CloseSend() == nil
	if _, err = stream.Recv(); err == nil {
		return nil
	}
	switch failure := fault.From(err); {
	case !fault.Uncertain(err):
		return err
	case sent:
		return fault.OutcomeUnknown.Errorf("outcome unknown: the backup is restored on every node or on none: %s", failure.Message)
	case failure.Code == codes.Unavailable:
		return fault.Unreachable.Errorf("the upload broke off, and nothing was restored: %s", failure.Message)
	}
	return err
}
