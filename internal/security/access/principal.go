// Package access decides who may do what. Package trust establishes who is asking.
//
// Every gRPC and HTTP handler finds its caller with [From]. A gRPC method is for admins only unless
// its proto declares an operation, so a new one needs no check of its own. An HTTP handler is reached by any
// principal, and must leave out the names that [Principal.MayRead] refuses.
package access

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Roles, as certificates and tokens spell them. The last two are followed by a prefix of names.
const (
	roleSpace = "dfnode:"
	RoleAdmin = roleSpace + "admin"
	RoleRead  = roleSpace + "read:"
	RoleWrite = roleSpace + "write:"
)

// Principal is who a request comes from. A nil one stands for anybody in a cluster without security,
// and may do everything. The zero value may do nothing.
type Principal struct {
	Name string
	// Source is the address that the request came from.
	Source netip.Addr

	node, admin bool
	// Both are sorted, with no prefix inside another. What is writable is readable too.
	readable, writable []string
}

// Node returns the principal of a node, which is also an admin.
func Node(name string) *Principal { return &Principal{Name: name, node: true, admin: true} }

// New returns a principal with roles. It passes over words that are not dfnode's, since a
// certificate may have other uses, but needs one role at least.
func New(name string, roles []string) (*Principal, error) {
	if err := wire.CheckName("credential's", name); err != nil {
		return nil, err
	}
	p := &Principal{Name: name}
	for _, role := range roles {
		if prefix, ok := strings.CutPrefix(role, RoleWrite); ok {
			p.readable, p.writable = append(p.readable, prefix), append(p.writable, prefix)
		} else if prefix, ok := strings.CutPrefix(role, RoleRead); ok {
			p.readable = append(p.readable, prefix)
		} else if role == RoleAdmin {
			p.admin = true
		} else if strings.HasPrefix(role, roleSpace) {
			return nil, fmt.Errorf("%q has the unknown role %.80q", name, role)
		}
	}
	if !p.admin && len(p.readable) == 0 {
		return nil, fmt.Errorf("%q has no role, such as %s or %sPREFIX", name, RoleAdmin, RoleWrite)
	}
	p.readable, p.writable = outermost(p.readable), outermost(p.writable)
	return p, nil
}

func outermost(prefixes []string) (kept []string) {
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if len(kept) == 0 || !strings.HasPrefix(prefix, kept[len(kept)-1]) {
			kept = append(kept, prefix)
		}
	}
	return kept
}

func covers(prefixes []string, name string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// IsNode reports whether p may speak for the cluster: replicate, join, and forward calls.
func (p *Principal) IsNode() bool { return p == nil || p.node }

// IsAdmin reports whether p may use every name and manage the cluster.
func (p *Principal) IsAdmin() bool { return p == nil || p.admin }

// MayRead reports whether p may see the job, barrier or other object of a name.
func (p *Principal) MayRead(name string) bool { return p.IsAdmin() || covers(p.readable, name) }

// MayWrite reports whether p may change the object of a name.
func (p *Principal) MayWrite(name string) bool { return p.IsAdmin() || covers(p.writable, name) }

// Roles returns the fewest roles that give a client p's rights.
func (p *Principal) Roles() (roles []string) {
	if p.IsAdmin() {
		return []string{RoleAdmin}
	}
	for _, prefix := range p.writable {
		roles = append(roles, RoleWrite+prefix)
	}
	for _, prefix := range p.readable {
		if !covers(p.writable, prefix) {
			roles = append(roles, RoleRead+prefix)
		}
	}
	return roles
}

// Owner is what the log records as the owner of a caller ID. It outlasts the renewal of a credential,
// and differs between namesakes with different rights, so neither gets the other's saved replies.
func (p *Principal) Owner() string {
	switch {
	case p == nil:
		return ""
	case p.node:
		return "node"
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", p.Roles()))
	return p.Name + "#" + base64.RawURLEncoding.EncodeToString(digest[:12])
}

func (p *Principal) denied(format string, args ...any) error {
	return fault.Denied.Errorf("permission denied: %q %s", p.Name, fmt.Sprintf(format, args...))
}

type contextKey struct{}

// With returns the context of a request from p.
func With(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, contextKey{}, p)
}

// From returns who a gRPC or HTTP request comes from, which is nil in a cluster without security.
func From(ctx context.Context) *Principal {
	p, _ := ctx.Value(contextKey{}).(*Principal)
	return p
}
