package client

import (
	"context"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Status describes a cluster.
type Status struct {
	// ClusterID is empty until the cluster has formed.
	ClusterID string
	// Leader is the leader's ID, or empty if there is none.
	Leader string
	Nodes  []Node
	// FormatLevel is the one that the cluster works at. It rises once every node knows a higher one.
	FormatLevel uint32
	// Findings are those of the cluster and its nodes.
	Findings []Finding
}

// Node describes a member of a cluster.
type Node struct {
	// ID is its name.
	ID string
	// Address is where it serves clients.
	Address string
	// RaftID is its identity in Raft, which changes when it loses its data directory.
	RaftID string
	Voter  bool
	// Reachable says whether it answered. The fields below are set only if it did.
	Reachable    bool
	Term         uint64
	AppliedIndex uint64
	// Lag is how far AppliedIndex is behind the highest.
	Lag uint64
	// Version is the release that it runs, and MaxFormatLevel the highest that this knows.
	Version        string
	MaxFormatLevel uint32
	Alarms         []Alarm
}

// Alarm is a fault of one node that needs an operator. More may be added.
type Alarm string

const (
	// AlarmDiverged is a replica that differs from another, and that no majority agrees with.
	AlarmDiverged Alarm = "diverged"
	// AlarmDiskStalled is a write to the log that has hung.
	AlarmDiskStalled Alarm = "disk_stalled"
)

// Status returns the cluster as the first node to answer sees it. It needs no quorum.
func (c *Client) Status(ctx context.Context) (Status, error) {
	response, _, err := dial.First(ctx, c.nodes, func(ctx context.Context, conn *grpc.ClientConn) (*pb.StatusResponse, error) {
		return pb.NewClusterServiceClient(conn).Status(ctx, &pb.StatusRequest{})
	}, func(error) {})
	if err != nil {
		return Status{}, publicError(err)
	}
	status := Status{ClusterID: response.GetClusterId(), Leader: response.GetLeader(), FormatLevel: response.GetFormatLevel()}
	status.Findings = convertAll(response.GetFindings(), findingFromProto)
	for _, node := range response.GetNodes() {
		status.Nodes = append(status.Nodes, Node{
			ID: node.GetId(), Address: node.GetAddress(), RaftID: node.GetRaftId(), Voter: node.GetVoter(),
			Reachable: node.GetReachable(), Term: node.GetTerm(), AppliedIndex: node.GetAppliedIndex(),
			Lag: node.GetLag(), Version: node.GetVersion(), MaxFormatLevel: node.GetMaxFormatLevel(),
			Alarms: convertAll(node.GetAlarms(), func(a pb.Alarm) Alarm { return Alarm(wire.EnumWord(a)) }),
		})
	}
	return status, nil
}

// Limits bound a cluster's state. A call that would pass one fails with [ErrLimit].
type Limits struct {
	// StateBytes covers stored data, and the replies that clients have not yet confirmed.
	StateBytes int64
	// Objects counts barriers and other named things.
	Objects int64
	// Callers counts the clients that have written and are not closed.
	Callers int64
	// Waits counts the calls that wait.
	Waits int64
}

// Limits returns the cluster's limits, and how much of each is in use.
func (c *Client) Limits(ctx context.Context) (limits, used Limits, err error) {
	response, err := invoke[pb.GetLimitsResponse](ctx, c, pb.LimitService_GetLimits_FullMethodName, &pb.GetLimitsRequest{})
	l, u := response.GetLimits(), response.GetUsage()
	return Limits{l.GetMaxStateBytes(), l.GetMaxObjects(), l.GetMaxCallers(), l.GetMaxWaits()},
		Limits{u.GetStateBytes(), u.GetObjects(), u.GetCallers(), u.GetWaits()}, err
}

// SetLimits changes the limits that are not zero.
func (c *Client) SetLimits(ctx context.Context, limits Limits) error {
	_, err := invoke[pb.SetLimitsResponse](ctx, c, pb.LimitService_SetLimits_FullMethodName, &pb.SetLimitsRequest{Limits: &pb.Limits{
		MaxStateBytes: limits.StateBytes, MaxObjects: limits.Objects, MaxCallers: limits.Callers, MaxWaits: limits.Waits,
	}})
	return err
}
