package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/memory"
)

// The defaults and limits of Config.
const (
	DefaultElectionTimeout = time.Second
	DefaultSnapshotBytes   = 64 << 20
	DefaultAuditInterval   = time.Minute

	restInterval       = 2 * time.Second
	minElectionTimeout = 10 * time.Millisecond
	minAuditInterval   = 100 * time.Millisecond
	maxExpect          = 15
)

// Config describes a node. The same Config serves its first start and every restart.
// Addresses are HOST:PORT.
type Config struct {
	// Name identifies the node to people, and is unique in the cluster.
	Name    string
	DataDir string

	// Listen is the client address. The caller binds it, and serves
	// the peer service of [Node.Membership] there.
	Listen string
	// Advertise is where others reach Listen. It may leave out the port.
	Advertise string
	// The Raft and gossip addresses default to the next two ports after Listen and Advertise.
	RaftListen, RaftAdvertise     string
	GossipListen, GossipAdvertise string

	// Join lists client addresses of nodes to look for, and may include this one's.
	Join []string
	// Expect is how many fresh nodes found the cluster together. If it is zero
	// the node only joins, or without Join is a cluster of one.
	Expect int

	// ElectionTimeout is how long a follower waits for its leader, and a leader for a quorum.
	ElectionTimeout time.Duration
	// SnapshotBytes is how much log, at least, lies between snapshots.
	SnapshotBytes int64
	// AuditInterval is the least time between two comparisons of the replicas.
	AuditInterval time.Duration

	// MaxMemory is what the node sets its limits by. The default, and the most, is all that the process may have.
	MaxMemory int64
	// MaxStreams bounds the streams and plain calls of clients. The default follows from MaxMemory.
	MaxStreams int

	// TLSDir holds the files that secure every port; see package trust. Without it, anybody may do anything.
	TLSDir string

	// DialOptions apply to connections to other nodes' client addresses, after the defaults.
	DialOptions []grpc.DialOption
	// Version is the binary's, for the metrics and the status page.
	Version string
	// Pprof serves Go's profiles on the HTTP port.
	Pprof bool
	// Logger defaults to discarding.
	Logger *slog.Logger

	snapshotRest time.Duration // restInterval, unless a test needs another
}

// complete checks c and fills in its defaults.
func (c *Config) complete() error {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, DefaultSnapshotBytes)
	c.snapshotRest = cmp.Or(c.snapshotRest, restInterval)
	limit, err := memory.Limit(c.MaxMemory)
	if err != nil {
		return err
	}
	c.MaxMemory = limit
	c.MaxStreams = cmp.Or(c.MaxStreams, memory.Divide(c.MaxMemory).Streams)
	c.AuditInterval = cmp.Or(c.AuditInterval, DefaultAuditInterval)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Join = slices.Compact(slices.Sorted(slices.Values(c.Join)))
	if c.Expect == 0 && len(c.Join) == 0 {
		c.Expect = 1
	}
	switch {
	case !members.NodeName.MatchString(c.Name):
		return fmt.Errorf("node name %q must be 1 to 253 letters, digits, '.', '_' or '-', and start with a letter or digit", c.Name)
	case c.DataDir == "":
		return errors.New("a data directory is required")
	case c.Expect < 0 || c.Expect > maxExpect:
		return fmt.Errorf("the expected number of nodes must be 1 to %d, not %d", maxExpect, c.Expect)
	case c.ElectionTimeout < minElectionTimeout:
		return fmt.Errorf("the election timeout must be at least %v, not %v", minElectionTimeout, c.ElectionTimeout)
	case c.MaxStreams < 0:
		return fmt.Errorf("the most streams must be positive, not %d", c.MaxStreams)
	case c.AuditInterval < minAuditInterval:
		return fmt.Errorf("the audit interval must be at least %v, not %v", minAuditInterval, c.AuditInterval)
	case c.SnapshotBytes < 0:
		return fmt.Errorf("the bytes between snapshots must be positive, not %d", c.SnapshotBytes)
	}
	for _, address := range c.Join {
		if _, err := members.ParseHostPort(address); err != nil {
			return fmt.Errorf("join address: %w", err)
		}
	}
	return c.completeAddresses()
}

func (c *Config) completeAddresses() error {
	listen, err := members.ParseHostPort(c.Listen)
	if err != nil {
		return fmt.Errorf("listen address: %w", err)
	}
	c.Advertise = cmp.Or(c.Advertise, c.Listen)
	if _, _, err := net.SplitHostPort(c.Advertise); err != nil {
		c.Advertise = members.HostPort{Host: c.Advertise, Port: listen.Port}.String()
	}
	advertise, err := members.ParseReachable(c.Advertise)
	if err != nil {
		return fmt.Errorf("advertised address: %w", err)
	}
	if err := completePair(&c.RaftListen, &c.RaftAdvertise, listen.Plus(1), advertise.Plus(1)); err != nil {
		return fmt.Errorf("address for Raft: %w", err)
	}
	if err := completePair(&c.GossipListen, &c.GossipAdvertise, listen.Plus(2), advertise.Plus(2)); err != nil {
		return fmt.Errorf("address for gossip: %w", err)
	}
	return nil
}

// completePair advertises a listener that was given by hand where it listens.
func completePair(listen, advertise *string, usualListen, usualAdvertise members.HostPort) error {
	given := *listen != ""
	*listen = cmp.Or(*listen, usualListen.String())
	bound, err := members.ParseHostPort(*listen)
	if err != nil {
		return err
	}
	if given {
		usualAdvertise.Port = bound.Port
		if !bound.IsWildcard() {
			usualAdvertise.Host = bound.Host
		}
	}
	*advertise = cmp.Or(*advertise, usualAdvertise.String())
	_, err = members.ParseReachable(*advertise)
	return err
}
