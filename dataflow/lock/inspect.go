package lock

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// listedClaims is how many holders, and how many waiters, a listing gives for each name.
const listedClaims = 16

// Names yields the names that are held or waited for, start with prefix and are not below from.
func (t *Table) Names(now time.Duration, prefix, from string) iter.Seq[*pb.LockedName] {
	return func(yield func(*pb.LockedName) bool) {
		t.counts.Ascend(max(prefix, from), func(name string, c counts) bool {
			return strings.HasPrefix(name, prefix) && yield(&pb.LockedName{
				Name: name, HolderCount: c.holders, WaiterCount: c.waiters,
				Holders: t.claims(now, t.holding, name), Waiters: t.claims(now, t.waiting, name),
			})
		})
	}
}

func (t *Table) claims(now time.Duration, l line, name string) (claims []*pb.LockClaim) {
	for ticket := range l.from(name, 0) {
		e, _ := t.entries.Get(ticket)
		claim := &pb.LockClaim{Holder: e.holder, Exclusive: e.writes(name), Token: e.token, Age: durationpb.New(now - e.since)}
		if e.token != 0 {
			claim.ExpiresIn = durationpb.New(e.end - now)
		}
		if claims = append(claims, claim); len(claims) == listedClaims {
			break
		}
	}
	return claims
}

// obstacle describes something that stands before a request, if anything does.
func (t *Table) obstacle(ticket uint64, r *Request) string {
	for name, exclusive := range r.names() {
		if first, found := t.blocker(name, exclusive, ticket); found {
			e, _ := t.entries.Get(first)
			return fmt.Sprintf("%q is %s", name, e.describe(name))
		}
	}
	return ""
}

// describe leaves the token out, or an error would hand it to a writer that it is meant to stop.
func (e entry) describe(name string) string {
	text := "locked"
	if e.token == 0 {
		text = "awaited"
	}
	if !e.writes(name) {
		text += " for reading"
	}
	if e.holder != "" {
		text += fmt.Sprintf(" by %q", e.holder)
	}
	return text
}
