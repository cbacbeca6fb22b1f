package transport

import (
	"log/slog"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/semaphore"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/security/access"
)

// maxScrapes bounds those under way.
const maxScrapes = 8

// metricsHandler serves the node's metrics, to which it adds those of its gate.
func metricsHandler(node *cluster.Node, gate *admission.Gate) http.Handler {
	add := promauto.With(node.Metrics())
	gauge := func(name, help string, read func() int64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("dfnode_streams", "Open streams and plain calls.", func() int64 { return gate.Usage().Streams })
	gauge("dfnode_max_streams", "The limit of dfnode_streams.", func() int64 { return gate.Usage().MaxStreams })
	gauge("dfnode_request_bytes", "Requests that this node has received and not passed on.", func() int64 { return gate.Usage().RequestBytes })
	gauge("dfnode_reply_bytes", "Replies that this node has yet to send.", func() int64 { return gate.Usage().ReplyBytes })
	gauge("dfnode_max_buffer_bytes", "The limit of dfnode_request_bytes, and of dfnode_reply_bytes.", func() int64 { return gate.Usage().MaxBytes })
	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "dfnode_overload_refusals_total", Help: cluster.RefusalsHelp, ConstLabels: prometheus.Labels{"stage": "admission"},
	}, func() float64 { return float64(gate.Usage().Refusals) })
	options := promhttp.HandlerOpts{ErrorLog: slog.NewLogLogger(node.Logger().Handler(), slog.LevelWarn)}
	scrapes := semaphore.NewWeighted(maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !scrapes.TryAcquire(1) {
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
			return
		}
		defer scrapes.Release(1)
		promhttp.HandlerFor(readableBy(access.From(r.Context()), node.Metrics()), options).ServeHTTP(w, r)
	})
}

// readableBy leaves out the series of objects that a client may not read.
func readableBy(client *access.Principal, all prometheus.Gatherer) prometheus.GathererFunc {
	hidden := func(label *dto.LabelPair) bool { return label.GetName() == "name" && !client.MayRead(label.GetValue()) }
	return func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
			family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return slices.ContainsFunc(m.Label, hidden) })
			return len(family.Metric) == 0
		}), err
	}
}
