package transport

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/rpc/admission"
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
	return promhttp.HandlerFor(node.Metrics(), promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorLog:            slog.NewLogLogger(node.Logger().Handler(), slog.LevelWarn),
	})
}
