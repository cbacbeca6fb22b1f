package members

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

const (
	maxHints     = 64
	maxRaftIDLen = 300
)

// NodeName matches the names that a node may have.
var NodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// AddressBook knows where nodes were last seen. The Raft configuration holds
// only IDs, so a node can move without a quorum's consent.
type AddressBook struct {
	mu    sync.Mutex
	known map[string]storage.Addresses
	hints []string // client addresses to try once
}

// NewAddressBook starts from the addresses that a data directory has saved.
func NewAddressBook(saved map[string]storage.Addresses) *AddressBook {
	maps.DeleteFunc(saved, func(id string, a storage.Addresses) bool { return !validPeer(peerAt(id, a)) })
	return &AddressBook{known: saved}
}

func peerAt(id string, a storage.Addresses) *peerpb.Peer {
	return &peerpb.Peer{Id: id, ClientAddress: a.Client, RaftAddress: a.Raft}
}

func addressesOf(peer *peerpb.Peer) storage.Addresses {
	return storage.Addresses{Client: peer.GetClientAddress(), Raft: peer.GetRaftAddress()}
}

func validRaftID(id string) bool {
	name, random, _ := strings.Cut(id, "@")
	return len(id) <= maxRaftIDLen && NodeName.MatchString(name) && NodeName.MatchString(random)
}

func validPeer(peer *peerpb.Peer) bool {
	_, clientErr := ParseReachable(peer.GetClientAddress())
	_, raftErr := ParseReachable(peer.GetRaftAddress())
	return validRaftID(peer.GetId()) && clientErr == nil && raftErr == nil
}

func (b *AddressBook) lookup(id raft.ServerID) storage.Addresses {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known[string(id)]
}

// RaftAddress is empty for a node that is not in the book.
func (b *AddressBook) RaftAddress(id raft.ServerID) string { return b.lookup(id).Raft }

func (b *AddressBook) all() map[string]storage.Addresses {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.known)
}

// confirm records a node's own word on where it is.
func (b *AddressBook) confirm(peer *peerpb.Peer) (moved bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.known[peer.GetId()].Raft
	b.known[peer.GetId()] = addressesOf(peer)
	return before != peer.GetRaftAddress()
}

// overhear records another's word on a node that is not in the book yet, and
// otherwise keeps a differing address as a hint.
func (b *AddressBook) overhear(peer *peerpb.Peer) {
	b.mu.Lock()
	_, known := b.known[peer.GetId()]
	if !known {
		b.known[peer.GetId()] = addressesOf(peer)
	}
	b.mu.Unlock()
	b.hint(peer)
}

// hint notes where a node may be, if that is news.
func (b *AddressBook) hint(peer *peerpb.Peer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known[peer.GetId()] != addressesOf(peer) && len(b.hints) < maxHints && !slices.Contains(b.hints, peer.GetClientAddress()) {
		b.hints = append(b.hints, peer.GetClientAddress())
	}
}

// leads returns the client addresses worth asking, and forgets the hints.
func (b *AddressBook) leads() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	addresses := b.hints
	b.hints = nil
	for _, a := range b.known {
		addresses = append(addresses, a.Client)
	}
	return addresses
}

func (b *AddressBook) retain(keep func(id string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.known, func(id string, _ storage.Addresses) bool { return !keep(id) })
}
