//go:build unix

package crash

import (
	"runtime/debug"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// snapshotTaken is what a node logs for each compaction.
const snapshotTaken = "took a snapshot"

// BenchmarkKeyedJoin joins and takes two million tuples on three nodes with default settings.
func BenchmarkKeyedJoin(b *testing.B) {
	// The clients keep next to nothing alive, and would collect garbage every few milliseconds on the nodes' cores.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	for range b.N {
		nodes := scratch.ForTest(b, 3)
		observer := nodes.Client(b)
		term, start := highestTerm(b, observer), time.Now()
		j := startJoin(b, nodes, joinShape{clients: 4, producers: 12, consumers: 8, batch: 256, limit: 2 << 20})
		j.finish()
		b.ReportMetric(float64(j.taken.Load())/time.Since(start).Seconds(), "tuples/s")
		b.ReportMetric(float64(logged(leaderOf(b, nodes), snapshotTaken)), "compactions")
		b.ReportMetric(float64(highestTerm(b, observer)-term), "elections")
		b.ReportMetric(0, "ns/op")
		nodes.Kill()
	}
}
