package transport

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/dfnode/dfnode/cluster"
)

func (s *Server) newHTTPServer(cfg cluster.Config) *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", s.serveReadiness)
	routes.Handle("GET /metrics", metricsHandler(s.node, s.gate))
	routes.Handle("/", s.statusPage(cfg.Name))
	if cfg.Pprof {
		routes.Handle("GET /debug/pprof/", profileRoutes())
	}
	return &http.Server{
		Handler: underOwnNames(cfg, routes), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		// Any port scanner can provoke these messages.
		ErrorLog: slog.NewLogLogger(s.node.Logger().Handler(), slog.LevelDebug),
	}
}

func profileRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return routes
}
