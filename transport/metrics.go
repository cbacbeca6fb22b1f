package transport

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
)

// maxScrapes bounds those under way, since anybody who reaches the port may scrape.
const maxScrapes = 8

func metricsHandler(node *cluster.Node) http.Handler {
	return promhttp.HandlerFor(node.Metrics(), promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorLog:            slog.NewLogLogger(node.Logger().Handler(), slog.LevelWarn),
	})
}

// countedStreams keeps the number of open streams.
type countedStreams struct {
	pb.StreamServiceServer
	open prometheus.Gauge
}

func countStreams(node *cluster.Node, service pb.StreamServiceServer) countedStreams {
	return countedStreams{service, promauto.With(node.Metrics()).NewGauge(prometheus.GaugeOpts{
		Name: "dfnode_streams", Help: "Open streams from clients, and at the leader those that other nodes pass on.",
	})}
}

func (c countedStreams) Stream(client pb.StreamService_StreamServer) error {
	c.open.Inc()
	defer c.open.Dec()
	return c.StreamServiceServer.Stream(client)
}
