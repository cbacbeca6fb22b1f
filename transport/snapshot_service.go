package transport

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/backup"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

type snapshotService struct {
	pb.UnimplementedSnapshotServiceServer
	router router
	gate   *admission.Gate
}

func (s snapshotService) SaveSnapshot(request *pb.SaveSnapshotRequest, client pb.SnapshotService_SaveSnapshotServer) error {
	send := backup.Sender(func(piece []byte) error { return client.Send(&pb.SaveSnapshotResponse{Data: piece}) })
	here := func() error { return s.router.node.Maintainer.SaveBackup(client.Context(), send, request.GetStale()) }
	if request.GetStale() {
		return here()
	}
	return s.router.atLeader(client.Context(), here, func(ctx context.Context, conn *grpc.ClientConn) error {
		leader, err := pb.NewSnapshotServiceClient(conn).SaveSnapshot(ctx, request)
		for err == nil {
			var response *pb.SaveSnapshotResponse
			if response, err = leader.Recv(); err == nil {
				err = client.Send(response)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func (s snapshotService) RestoreSnapshot(client pb.SnapshotService_RestoreSnapshotServer) error {
	// Without a pass, the pieces would count for ever against the other streams of their connection.
	pass, _, err := s.gate.AdmitOperator(client.Context())
	if err != nil {
		return err
	}
	defer pass.Close()
	first, err := client.Recv()
	if err != nil || len(first.GetData()) > 0 {
		return fault.Invalid.Errorf("a restore begins with a request that has no data")
	}
	open := func() (io.Reader, error) {
		return backup.Joined(func() ([]byte, error) {
			pass.Release()
			request, err := client.Recv()
			if err == nil {
				err = pass.Keep(len(request.GetData()))
			}
			return request.GetData(), err
		}), client.Send(&pb.RestoreSnapshotResponse{})
	}
	err = s.router.atLeader(client.Context(),
		func() error { return s.router.node.Maintainer.RestoreBackup(client.Context(), first.GetForce(), open) },
		func(ctx context.Context, conn *grpc.ClientConn) error {
			return backup.Upload(ctx, conn, first.GetForce(), open)
		})
	if err != nil {
		return err
	}
	return client.Send(&pb.RestoreSnapshotResponse{})
}
