package graph

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/tidwall/btree"
)

// queues holds the ready nodes by device. Within a queue, they are in the order of the definition.
type queues struct{ nodes btree.Set[uint64] }

func queueKey(device, node int32) uint64 { return uint64(device)<<32 | uint64(node) }

func splitQueueKey(key uint64) (device, node int32) { return int32(key >> 32), int32(key) }

func (q *queues) copy() queues { return queues{*q.nodes.Copy()} }

func (q *queues) add(device, node int32)    { q.nodes.Insert(queueKey(device, node)) }
func (q *queues) remove(device, node int32) { q.nodes.Delete(queueKey(device, node)) }

// firstFrom returns the head of the first queue, from a device's on, that has one.
func (q *queues) firstFrom(from int32) (device, node int32, found bool) {
	q.nodes.Ascend(queueKey(from, 0), func(key uint64) bool {
		device, node = splitQueueKey(key)
		found = true
		return false
	})
	return device, node, found
}

func (q *queues) first(device int32) (node int32, found bool) {
	next, node, found := q.firstFrom(device)
	return node, found && next == device
}

func (r *Run) enqueue(node int32) {
	device := r.layout.deviceNumbers[r.layout.nodes[node].Device]
	if r.queues.add(device, node); device != anywhere {
		r.unserved = append(r.unserved, device)
	}
}

// Claimant is a worker that asks for a node.
type Claimant struct {
	Worker string
	// Task is empty for a worker outside the run's job. An Incarnation of zero stands for the present one.
	Task        string
	Incarnation uint64
	// Device is the only one of the task's that it offers, if set. In a claim, it is where the node runs.
	Device string
	Lease  time.Duration
}

const claimantOverhead = 256

func (c Claimant) size() int64 {
	return int64(claimantOverhead + len(c.Worker) + 2*len(c.Task) + 2*len(c.Device))
}

// line holds the claimants that wait. Its second index finds the first that can serve a device without
// walking past the others.
type line struct {
	byTicket btree.Map[uint64, Claimant]
	byOffer  btree.Map[string, uint64]
	// turns lacks only the claimants that next has passed over, and whose tasks have not changed since.
	// A snapshot need not hold it, as next would pass over them again.
	turns btree.Set[uint64]
	bytes int64
}

// Names have no control characters, so a zero byte ends each.
func offerPrefix(task, device string) string { return task + "\x00" + device + "\x00" }

func offerKey(ticket uint64, c Claimant) string {
	return string(binary.BigEndian.AppendUint64([]byte(offerPrefix(c.Task, c.Device)), ticket))
}

func (l *line) copy() line {
	return line{byTicket: *l.byTicket.Copy(), byOffer: *l.byOffer.Copy(), turns: *l.turns.Copy(), bytes: l.bytes}
}

func (l *line) add(ticket uint64, c Claimant) {
	l.byTicket.Set(ticket, c)
	l.turns.Insert(ticket)
	if l.bytes += c.size(); c.Task != "" {
		l.byOffer.Set(offerKey(ticket, c), ticket)
	}
}

func (l *line) remove(ticket uint64) (Claimant, bool) {
	c, found := l.byTicket.Delete(ticket)
	if found {
		l.turns.Delete(ticket)
		if l.bytes -= c.size(); c.Task != "" {
			l.byOffer.Delete(offerKey(ticket, c))
		}
	}
	return c, found
}

// next returns the first claimant that is not a suspected task.
func (l *line) next(roster Roster) (ticket uint64, found bool) {
	for ticket, found = l.turns.Min(); found; ticket, found = l.turns.Min() {
		if c, _ := l.byTicket.Get(ticket); c.Task == "" || !roster.Suspected(c.Task) {
			break
		}
		l.turns.Delete(ticket)
	}
	return ticket, found
}

// of returns the claimants of a task.
func (l *line) of(task string) (tickets []uint64) {
	prefix := task + "\x00"
	l.byOffer.Ascend(prefix, func(key string, ticket uint64) bool {
		own := strings.HasPrefix(key, prefix)
		if own {
			tickets = append(tickets, ticket)
		}
		return own
	})
	return tickets
}

// firstOffering returns the first claimant of a task that offers a device, alone or among all of its own.
func (l *line) firstOffering(task, device string) (first uint64, found bool) {
	for _, prefix := range []string{offerPrefix(task, ""), offerPrefix(task, device)} {
		l.byOffer.Ascend(prefix, func(key string, ticket uint64) bool {
			if strings.HasPrefix(key, prefix) && (!found || ticket < first) {
				first, found = ticket, true
			}
			return false
		})
	}
	return first, found
}
