//go:build unix

package crash

import (
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/localcluster/scratch"
)

// snapshotTaken is what a node logs for each compaction.
const snapshotTaken = "took a snapshot"

// BenchmarkKeyedJoin joins and takes a million tuples on three nodes with default settings.
func BenchmarkKeyedJoin(b *testing.B) {
	for range b.N {
		nodes := scratch.ForTest(b, 3)
		observer := nodes.Client(b)
		term, start := highestTerm(b, observer), time.Now()
		j := startJoin(b, nodes, joinShape{producers: 8, consumers: 8, batch: 256, limit: 1 << 20})
		j.finish()
		b.ReportMetric(float64(j.taken.Load())/time.Since(start).Seconds(), "tuples/s")
		b.ReportMetric(float64(logged(leaderOf(b, nodes), snapshotTaken)), "compactions")
		b.ReportMetric(float64(highestTerm(b, observer)-term), "elections")
		b.ReportMetric(0, "ns/op")
		nodes.Kill()
	}
}
