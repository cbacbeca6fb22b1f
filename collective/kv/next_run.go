package kv

import (
	"slices"
	"strings"
)

// reservedPrefixes start the names under which launchers and gateways meet. Those hold for one run only.
var reservedPrefixes = []string{"dfnode-", "tcpstore:", "tcpstore-", "xla:", "xla-", "torchrun/"}

func reserved(name string) bool {
	return slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ForNextRun returns what the next run starts with: the keys written for it or held and, if it resumes the work,
// the users' other keys and queues. The rendezvous is never kept, since each of its keys serves only once.
func (s *Store) ForNextRun(resumes bool) (next Store) {
	for key, it := range s.keys.Scan {
		if it.forNextRun || it.holder != 0 || resumes && !reserved(key) {
			next.put(key, item{value: it.value, holder: it.holder})
		}
	}
	for name, q := range s.queues.Scan {
		if resumes && !reserved(name) {
			for _, value := range q.values.Scan {
				next.push(name, value)
			}
		}
	}
	return next
}
