package security

import (
	"crypto/tls"
	"io"
	"log"
	"log/slog"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/worker"
)

func (s site) port(node, offset int) string {
	address := netip.MustParseAddrPort(s.Endpoints()[node])
	return netip.AddrPortFrom(address.Addr(), address.Port()+uint16(offset)).String()
}

func testSavedRepliesStayWithTheirOwner(s site) {
	exchange := func(credentials client.Credentials, node int, request *pb.StreamRequest) *pb.StreamResponse {
		stream := must(dial.Open(s.ctx, s.ctx, s.conn(credentials, node)))
		defer stream.Close()
		check(s.t, stream.Send(request))
		return must(stream.Recv())
	}
	owner := s.writer("owner")
	id := exchange(owner, 0, &pb.StreamRequest{Register: true}).Caller
	create := must(proto.Marshal(&pb.CreateJobRequest{Job: "owner/j", Spec: &pb.JobSpec{MinSize: 1}}))
	first := exchange(owner, 0, &pb.StreamRequest{Caller: id, Writes: []*pb.Call{{Number: 1, Method: pb.JobService_CreateJob_FullMethodName, Request: create}}})

	other := s.Issue(s.t, pki.Request{Name: "onlooker", Roles: []string{access.RoleWrite}})
	again := &pb.StreamRequest{Caller: id, Writes: []*pb.Call{{Number: 1, Withdraw: true}}}
	for node := range s.Endpoints() {
		if got := exchange(other, node, again); !fault.CallerUnknown.Has(fault.FromProto(got.Error)) || len(got.Writes) > 0 {
			s.t.Errorf("another's caller ID gave %v", got)
		}
		if got := exchange(owner, node, again); len(got.Writes) != 1 || len(got.Writes[0].Response) == 0 || !proto.Equal(got, first) {
			s.t.Errorf("its owner got %v, and at first %v", got, first)
		}
	}
}

func testOnlyNodesForward(s site) {
	id := must(s.admin.Status(s.ctx)).ClusterID
	for _, credentials := range []client.Credentials{s.writer("relay"), s.own("admin")} {
		for _, headers := range [][]string{{"dfnode-forwarded", id}, {"dfnode-owner-bin", ""}} {
			for node := range s.Endpoints() {
				_, err := dial.Open(s.ctx, metadata.AppendToOutgoingContext(s.ctx, headers...), s.conn(credentials, node))
				refused(s.t, headers[0], err, codes.PermissionDenied, "only nodes forward")
			}
		}
	}
}

func testOnlyNodesJoinRaft(s site) {
	// Once past TLS, the Raft port answers any greeting, if only to say that it is of another protocol.
	answers := func(credentials client.Credentials) bool {
		conn, err := (&tls.Dialer{Config: must(trust.Paths(credentials).TLSConfig())}).DialContext(s.ctx, "tcp", s.port(0, 1))
		check(s.t, err)
		defer conn.Close()
		_, _ = conn.Write(make([]byte, 256))
		n, _ := conn.Read(make([]byte, 1))
		return n > 0
	}
	if !answers(s.own("node")) {
		s.t.Error("the Raft port does not answer a node")
	}
	token := s.Issue(s.t, pki.Request{Name: "admin-token", Token: true, Roles: adminRole})
	for _, credentials := range []client.Credentials{s.writer("joiner"), s.own("admin"), token} {
		if answers(credentials) {
			s.t.Errorf("the Raft port answers %s", credentials.Dir)
		}
		peers := peerpb.NewPeerServiceClient(s.conn(credentials, 0))
		_, err := peers.Join(s.ctx, &peerpb.JoinRequest{})
		refused(s.t, "a join", err, codes.PermissionDenied, "not a node")
		_, err = peers.Describe(s.ctx, &peerpb.DescribeRequest{})
		refused(s.t, "a description", err, codes.PermissionDenied, "not a node")
	}
}

// This covers backups and membership, and any service that is added.
func testEveryOtherMethodIsForAdmins(s site) {
	conn := s.conn(s.Issue(s.t, pki.Request{Name: "everything", Roles: []string{access.RoleWrite}}), 0)
	shared := append(ops.Table.Methods(), pb.StreamService_Stream_FullMethodName, pb.StreamService_StreamPieces_FullMethodName,
		pb.StreamService_AwaitLeader_FullMethodName, pb.LivenessService_Heartbeat_FullMethodName, pb.ClusterService_Status_FullMethodName)
	reflection := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(s.ctx))
	check(s.t, reflection.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	closed := []string{pb.LimitService_SetLimits_FullMethodName, pb.SnapshotService_SaveSnapshot_FullMethodName}
	for _, service := range must(reflection.Recv()).GetListServicesResponse().GetService() {
		methods := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))).(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			if path := "/" + service.Name + "/" + string(methods.Get(i).Name()); strings.HasPrefix(path, "/dfnode.") && !slices.Contains(shared, path) {
				closed = append(closed, path)
			}
		}
	}
	if !slices.Contains(closed, pb.ClusterService_TransferLeader_FullMethodName) {
		s.t.Errorf("reflection showed only %q", closed)
	}
	for _, path := range closed {
		refused(s.t, path, conn.Invoke(s.ctx, path, &emptypb.Empty{}, &emptypb.Empty{}), codes.PermissionDenied, "may call")
	}
	refused(s.t, "limits on the stream", s.ClientWith(s.t, s.own("everything")).SetLimits(s.ctx, client.Limits{Waits: 1 << 20}), codes.PermissionDenied, "only admins")
}

func onlyTask(s site, job string) client.TaskInfo {
	return collect(s.admin.Job(job).Tasks(s.ctx), func(t client.TaskInfo) client.TaskInfo { return t })[0]
}

func testAnotherTeamsTasksAreOutOfReach(s site) {
	task := must(s.admin.Job("victim/j").Join(s.ctx, client.TaskSpec{Name: "t"}, client.JobSpec{MinSize: 1, LivenessTimeout: time.Hour}))
	credentials := s.Issue(s.t, pki.Request{Name: "rival", Roles: []string{access.RoleWrite + "rival/", access.RoleRead}})
	rival := s.ClientWith(s.t, credentials)
	job := rival.Job("victim/j")
	posing := job.Task("t", task.Incarnation())
	_, fenceErr := job.Join(s.ctx, client.TaskSpec{Name: "t"}, client.JobSpec{})
	_, plainErr := pb.NewLivenessServiceClient(s.conn(credentials, 0)).Heartbeat(s.ctx, &pb.HeartbeatRequest{Tasks: []*pb.TaskID{{Job: "victim/j", Name: "t", Incarnation: task.Incarnation()}}})
	var beatErr error
	for _, beatErr = range rival.Heartbeats(s.ctx, posing) {
		break
	}
	for what, err := range map[string]error{
		"evict": job.Evict(s.ctx, "t", ""), "abort": job.Abort(s.ctx, ""), "delete": job.Delete(s.ctx, client.DeleteJobOptions{Force: true}), "fence": fenceErr,
		"resign": posing.Resign(s.ctx), "fail": posing.Fail(s.ctx, 1, client.Failure{}), "heartbeat": beatErr, "plain heartbeat": plainErr,
	} {
		refused(s.t, what, err, codes.PermissionDenied, `may not write "victim/j"`)
	}
	if got := onlyTask(s, "victim/j"); got.State != client.TaskAlive {
		s.t.Errorf("the task is %+v", got)
	}
}

func testTheGossipKeyEvictsNobody(s site) {
	const timeout = 8 * time.Second // long enough for the leader to rely on gossip
	quiet := slog.New(slog.DiscardHandler)
	task := must(worker.Join(s.ctx, s.ClientWith(s.t, s.writer("busy")), worker.Config{Job: "busy/j", Spec: client.JobSpec{MinSize: 1, LivenessTimeout: timeout}}))
	defer task.Close()
	spec := onlyTask(s, "busy/j")
	keys := must(trust.ReadGossipKeys(filepath.Join(s.writer("neighbour").Dir, trust.GossipFile)))
	gone := make(chan bool, 100)
	witness := must(gossip.Start(gossip.Config{
		Listen: "127.0.0.1:0", Advertise: "127.0.0.1:0", Role: gossip.RoleTask, Logger: quiet, Keys: func() [][]byte { return keys },
		OnChange: func(m gossip.Member, alive bool) {
			if m.Name == spec.GossipName && !alive {
				gone <- true
			}
		},
	}))
	defer witness.Close()
	testcluster.Until(s.t, "the task is in the pool", func() bool { return witness.Join(s.ctx, s.port(s.Leader(), 2)) == nil && witness.Has(spec.GossipName) })

	testcluster.Until(s.t, "the pool believes that the task has left", func() bool {
		sayGoodbyeAs(spec.TaskSpec, keys[0], witness.Address())
		return len(gone) > 0
	})

	// A task that really is silent shows when such a verdict would have been carried out.
	must(s.admin.Job("busy/silent").Join(s.ctx, client.TaskSpec{Name: "t"}, client.JobSpec{MinSize: 1, LivenessTimeout: timeout / 2}))
	for range s.admin.Job("busy/silent").Watch(s.ctx) {
		if !onlyTask(s, "busy/silent").State.Live() {
			break
		}
	}
	if got := onlyTask(s, "busy/j"); got.State != client.TaskAlive || task.Context().Err() != nil {
		s.t.Errorf("the task is %+v", got)
	}
}

// sayGoodbyeAs tells a pool that another member is leaving it. That member may refute it first.
func sayGoodbyeAs(task client.TaskSpec, key []byte, pool string) {
	config, address := memberlist.DefaultLocalConfig(), netip.MustParseAddrPort(task.GossipAddress)
	config.Name, config.SecretKey, config.Logger, config.GossipNodes = task.GossipName, key, log.New(io.Discard, "", 0), 10
	config.BindAddr, config.AdvertiseAddr, config.AdvertisePort = "127.0.0.1", address.Addr().String(), int(address.Port())
	config.EnableCompression = false // as members have it
	config.Transport = must(memberlist.NewNetTransport(&memberlist.NetTransportConfig{BindAddrs: []string{config.BindAddr}, Logger: config.Logger}))
	list := must(memberlist.Create(config))
	_, _ = list.Join([]string{pool})
	_, _ = list.Leave(time.Second), list.Shutdown()
}

func testNodesDialOnlyATasksOwnAddress(s site) {
	credentials := s.writer("nat")
	keyless := client.Credentials{CACert: filepath.Join(credentials.Dir, trust.CAFile), Cert: filepath.Join(credentials.Dir, trust.CertFile), Key: filepath.Join(credentials.Dir, trust.KeyFile)}
	for job, c := range map[string]struct {
		credentials        client.Credentials
		advertise, warning string
	}{
		"nat/own":     {credentials, "", ""},
		"nat/other":   {credentials, "127.0.0.2", "may not have the nodes dial"},
		"nat/keyless": {keyless, "", "no gossip key"},
	} {
		var logged strings.Builder
		task := must(worker.Join(s.ctx, s.ClientWith(s.t, c.credentials), worker.Config{
			Job: job, Spec: client.JobSpec{MinSize: 1}, GossipAdvertise: c.advertise, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		}))
		address := onlyTask(s, job).GossipAddress
		check(s.t, task.Close())
		if (address == "") == (c.warning == "") || !strings.Contains(logged.String(), c.warning) {
			s.t.Errorf("%s gossips at %q, and logged %q", job, address, &logged)
		}
	}
}

func testGossipOffLoopbackIsClosedByDefault(s site) {
	var logged strings.Builder
	task := must(worker.Join(s.ctx, s.open.Client(s.t), worker.Config{
		Job: "exposed", Spec: client.JobSpec{MinSize: 1}, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		GossipListen: "192.0.2.1", // no host has it, so it could not be bound in any case
	}))
	check(s.t, task.Close())
	if !strings.Contains(logged.String(), "must be allowed as insecure") {
		s.t.Errorf("the task logged %q", &logged)
	}
}
