// Package gossip joins a process to a memberlist pool.
//
// Everything learned here is an untrusted hint: anyone in the pool can claim
// any role or label, and silence proves nothing.
package gossip

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/dfnode/dfnode/internal/logging"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const (
	streamTimeout = 2 * time.Second
	leaveTimeout  = 300 * time.Millisecond

	// Gossip is tuned to be quick rather than sure, since Check has the last word.
	probeInterval = 500 * time.Millisecond
	// gossipInterval bounds the work that a storm of suspicions makes. At 100 ms, 200 members on two
	// cores missed their probes for gossiping about missed probes, and never settled.
	gossipInterval = 500 * time.Millisecond
	suspicionMult  = 2
	// suspicionDelay allows for a silent member to be picked for a probe, for that probe to fail, and
	// for the news to spread. The picks are random; seven rounds miss one member in a thousand.
	suspicionDelay = 9 * probeInterval
)

// Role says what kind of process a member claims to be.
type Role byte

const (
	// RoleNode is a dfnode server. Its label is its client address.
	RoleNode Role = 'n'
	// RoleTask is a member of a job. It has no label: the job knows it by its name in the pool.
	RoleTask Role = 't'
)

// Member is a process in the pool.
type Member struct {
	Role    Role
	Label   string // its meaning depends on the role
	Address string // where it gossips
	Name    string
}

// Config describes this process to the pool.
type Config struct {
	// Port 0 in both addresses picks a free one.
	Listen    string
	Advertise string
	Role      Role
	Label     string
	// Keys, if set, is asked now and then for the keys of gossip. The first encrypts; none is no encryption.
	Keys func() [][]byte
	// OnChange, if set, hears of members that arrive or go. It must not block or call the Pool.
	OnChange func(member Member, alive bool)
	Logger   *slog.Logger
}

// Pool is this process's view of the pool.
type Pool struct {
	list    *memberlist.Memberlist
	roster  *roster
	address string
	stop    context.CancelFunc
}

// Start binds the configured address, for TCP and UDP, as a pool of one.
func Start(cfg Config) (*Pool, error) {
	meta := append([]byte{byte(cfg.Role)}, cfg.Label...)
	if len(meta) > memberlist.MetaMaxSize {
		return nil, fmt.Errorf("gossip label of %d bytes is over the limit of %d", len(cfg.Label), memberlist.MetaMaxSize-1)
	}
	// memberlist takes a host name for "every interface", and without an
	// advertised IP it goes looking for one.
	bind, err := net.ResolveTCPAddr("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("gossip address: %w", err)
	}
	if bind.IP == nil {
		bind.IP = net.IPv4zero
	}
	advertise, err := net.ResolveTCPAddr("tcp", cfg.Advertise)
	if err != nil {
		return nil, fmt.Errorf("advertised gossip address: %w", err)
	}
	if advertise.IP == nil || advertise.IP.IsUnspecified() {
		return nil, fmt.Errorf("advertised gossip address %q names no host", cfg.Advertise)
	}

	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	conf := tuned()
	conf.Name = nameOf(key) // new at each start, so it never conflicts
	conf.Logger = logging.Std(cfg.Logger)
	if conf.Keyring, err = newKeyring(cfg.Keys); err != nil {
		return nil, fmt.Errorf("gossip keys: %w", err)
	}
	port, err := listen(bind, key, conf.Logger)
	if err != nil {
		return nil, fmt.Errorf("gossip on %s: %w", cfg.Listen, err)
	}
	conf.Transport = newFilter(faulthook.Gossip(port), conf.Keyring, conf.Logger)
	conf.BindAddr, conf.BindPort = bind.IP.String(), port.GetAutoBindPort()
	conf.AdvertiseAddr, conf.AdvertisePort = advertise.IP.String(), cmp.Or(advertise.Port, conf.BindPort)
	members := &roster{self: conf.Name, onChange: cfg.OnChange, members: map[string]Member{}}
	conf.Delegate, conf.Events = metaDelegate(meta), members
	list, err := memberlist.Create(conf)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("gossip on %s: %w", cfg.Listen, err), conf.Transport.Shutdown())
	}
	ctx, stop := context.WithCancel(context.Background())
	if conf.Keyring != nil {
		go followKeys(ctx, conf.Keyring, cfg.Keys)
	}
	return &Pool{list: list, roster: members, address: list.LocalNode().Address(), stop: stop}, nil
}

func tuned() *memberlist.Config {
	conf := memberlist.DefaultLANConfig()
	conf.TCPTimeout = streamTimeout
	conf.ProbeInterval, conf.ProbeTimeout = probeInterval, probeInterval/2
	conf.GossipInterval, conf.SuspicionMult = gossipInterval, suspicionMult
	conf.AwarenessMaxMultiplier = 2
	conf.EnableCompression = false // it costs more than all the rest, names do not compress, and the filter refuses it
	return conf
}

// Name returns this process's name in the pool.
func (p *Pool) Name() string { return p.roster.self }

// Address returns the IP address and port that this process advertises.
func (p *Pool) Address() string { return p.address }

// Has reports whether the named member seems to be alive.
func (p *Pool) Has(name string) bool {
	p.roster.mu.Lock()
	defer p.roster.mu.Unlock()
	_, found := p.roster.members[name]
	return found
}

// VerdictDelay is how long after a member falls silent the pool has almost surely declared it dead.
func (p *Pool) VerdictDelay() time.Duration {
	p.roster.mu.Lock()
	defer p.roster.mu.Unlock()
	scale := max(1, math.Log10(float64(len(p.roster.members)+1))) // as memberlist scales its suspicion
	return suspicionDelay + time.Duration(scale*float64(suspicionMult*probeInterval))
}

// Join merges this pool with that of the member at address. memberlist forgets
// members it has declared dead, so callers repeat it from time to time.
func (p *Pool) Join(ctx context.Context, address string) error {
	done := make(chan error, 1)
	go func() {
		_, err := p.list.Join([]string{address})
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Members returns the other members of a role that seem to be alive.
func (p *Pool) Members(role Role) []Member {
	p.roster.mu.Lock()
	defer p.roster.mu.Unlock()
	all := slices.Collect(maps.Values(p.roster.members))
	return slices.DeleteFunc(all, func(m Member) bool { return m.Role != role })
}

// Close says goodbye, briefly, and releases the address.
func (p *Pool) Close() error {
	p.stop()
	_ = p.list.Leave(leaveTimeout) // unheard, the others find out by probing
	return p.list.Shutdown()
}

// roster copies members out of memberlist's events, since the nodes that
// memberlist itself returns change under the reader.
type roster struct {
	self     string
	onChange func(Member, bool)

	mu      sync.Mutex
	members map[string]Member
}

func (r *roster) NotifyJoin(node *memberlist.Node)   { r.update(node, true) }
func (r *roster) NotifyUpdate(node *memberlist.Node) { r.update(node, true) }
func (r *roster) NotifyLeave(node *memberlist.Node)  { r.update(node, false) }

func (r *roster) update(node *memberlist.Node, alive bool) {
	if node.Name == r.self || len(node.Meta) == 0 {
		return
	}
	member := Member{Role: Role(node.Meta[0]), Label: string(node.Meta[1:]), Address: node.Address(), Name: node.Name}
	r.mu.Lock()
	if alive {
		r.members[node.Name] = member
	} else {
		delete(r.members, node.Name)
	}
	r.mu.Unlock()
	if r.onChange != nil {
		r.onChange(member, alive)
	}
}

// metaDelegate gossips a fixed description and nothing else.
type metaDelegate []byte

func (m metaDelegate) NodeMeta(int) []byte           { return m }
func (metaDelegate) NotifyMsg([]byte)                {}
func (metaDelegate) GetBroadcasts(int, int) [][]byte { return nil }
func (metaDelegate) LocalState(bool) []byte          { return nil }
func (metaDelegate) MergeRemoteState([]byte, bool)   {}
