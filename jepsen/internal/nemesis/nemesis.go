// Package nemesis holds the faults, and the seeded schedule that deals them out.
package nemesis

import (
	"time"
)

// Fault is one kind of trouble.
type Fault struct {
	Name  string
	Layer Layer
	// strike does the damage, holds it, and undoes it. An error is the harness's own, unless it is a skip.
	strike func(*turn) error
	// length replaces the usual time for which a fault is held.
	length time.Duration
}

// Layer says what a fault acts on.
type Layer string

// Faults of the first five layers stop processes or need them all running, so they come one at a
// time. One of the others may join in.
const (
	Process  Layer = "process"
	Members  Layer = "members"
	Disk     Layer = "disk"
	Aimed    Layer = "aimed"
	Versions Layer = "versions"
	Network  Layer = "network"
	Control  Layer = "control"
)

func (l Layer) exclusive() bool { return l != Network && l != Control }

// All returns every fault.
func All() []Fault {
	return []Fault{
		{Name: "kill-leader", Layer: Process, strike: kill(leader)},
		{Name: "kill-minority", Layer: Process, strike: kill(minority)},
		{Name: "kill-all", Layer: Process, strike: kill(everyone)},
		{Name: "pause-leader", Layer: Process, strike: pause(leader)},
		{Name: "pause-minority", Layer: Process, strike: pause(minority)},
		// Longer than any timeout after which a caller or a task counts as gone.
		{Name: "long-outage", Layer: Process, strike: longOutage, length: 13 * time.Second},

		{Name: "wipe", Layer: Members, strike: wipe},
		{Name: "remove-and-add", Layer: Members, strike: removeAndAdd},
		{Name: "replace-under-fire", Layer: Members, strike: replaceUnderFire},
		{Name: "roll-back", Layer: Members, strike: rollBack},

		{Name: "power-loss", Layer: Disk, strike: losePower(minority)},
		{Name: "power-loss-all", Layer: Disk, strike: losePower(everyone)},
		{Name: "slow-disk", Layer: Disk, strike: slowDisk},
		{Name: "hung-disk", Layer: Disk, strike: hungDisk},
		{Name: "hung-leader", Layer: Disk, strike: hangLeadersDisk},
		{Name: "full-disk", Layer: Disk, strike: fullDisk},

		{Name: "partition-leader", Layer: Network, strike: partition(leader)},
		{Name: "partition-majority", Layer: Network, strike: partition(minority)},
		{Name: "partition-one-way", Layer: Network, strike: oneWay},
		{Name: "partition-bridge", Layer: Network, strike: bridge},
		{Name: "partition-flapping", Layer: Network, strike: flapping},
		{Name: "partition-gossip", Layer: Network, strike: cutGossip, length: 8 * time.Second},
		{Name: "delay", Layer: Network, strike: delay},
		{Name: "loss", Layer: Network, strike: loss},
		{Name: "cut-replies", Layer: Network, strike: cutReplies},
		{Name: "hold-replies", Layer: Network, strike: holdReplies, length: 6 * time.Second},

		{Name: "clock-jump", Layer: Control, strike: jumpClocks},
		{Name: "transfer", Layer: Control, strike: transfer},

		upgradeFault,

		{Name: "raft-695", Layer: Aimed, strike: lateHeartbeats},
		{Name: "raft-696", Layer: Aimed, strike: interruptedTransfers},
		{Name: "raft-697", Layer: Aimed, strike: divergeBehindSnapshot},
	}
}
