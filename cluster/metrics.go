package cluster

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics holds the series that are updated as things happen. Whatever can be read from the node's
// state is read when it is scraped instead; see scrape.
type metrics struct {
	registry *prometheus.Registry

	leaderChanges, failedProposals prometheus.Counter
	sync, commit, release          prometheus.Histogram
	snapshotSave, snapshotLoad     prometheus.Histogram
}

func newMetrics(version string) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "dfnode_build_info", Help: "Always 1; the labels give the binary's version.",
		ConstLabels: prometheus.Labels{"version": version, "go_version": runtime.Version()},
	}).Set(1)
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	histogram := func(name, help string, least time.Duration) prometheus.Histogram {
		return add.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least.Seconds(), 2, 17)})
	}
	const quick, slow = 125 * time.Microsecond, 4 * time.Millisecond
	m.leaderChanges = counter("dfnode_leader_changes_total", "Times that this node has learned of a leader.")
	m.failedProposals = counter("dfnode_proposals_failed_total", "Times that this node, as leader, could not commit an entry.")
	m.sync = histogram("dfnode_disk_sync_seconds", "Time to append entries to the log and sync them.", quick)
	m.commit = histogram("dfnode_commit_seconds", "Time from proposing an entry to queueing its replies.", quick)
	m.release = histogram("dfnode_release_seconds", "The commit time of entries that released waiting calls.", quick)
	m.snapshotSave = histogram("dfnode_snapshot_save_seconds", "Time to write a snapshot of the state.", slow)
	m.snapshotLoad = histogram("dfnode_snapshot_load_seconds", "Time to load a snapshot, from disk or from the leader.", slow)
	return m
}

// Metrics returns the node's own registry.
func (n *Node) Metrics() *prometheus.Registry { return n.metrics.registry }

// Logger returns the node's logger, which is never nil.
func (n *Node) Logger() *slog.Logger { return n.cfg.Logger }
