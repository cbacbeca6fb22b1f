package transport

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/dfnode/dfnode/cluster"
)

func TestForeignNamesAreRefusedExceptForRemoteMonitoring(t *testing.T) {
	cfg := cluster.Config{Listen: "0.0.0.0:7400", Advertise: "n1.example", Join: []string{"n2.example:7400"}}
	handler := underOwnNames(cfg, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	served := func(local, host, path string) bool {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(local)})
		request, response := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil), httptest.NewRecorder()
		request.Host = host
		handler.ServeHTTP(response, request)
		return response.Code == http.StatusOK
	}
	monitoring := map[string]bool{"/metrics": true, "/livez": true, "/readyz": true, "/": false, "/debug/pprof/heap": false, "/metrics/../": false}
	for local, remote := range map[string]bool{"127.0.0.1": false, "127.8.0.1": false, "::1": false, "::ffff:127.0.0.1": false, "192.0.2.1": true} {
		for path, monitors := range monitoring {
			for _, host := range []string{"localhost:7403", "[::1]:7403", "192.0.2.1", "N1.example.:7403", "n2.example"} {
				if !served(local, host, path) {
					t.Errorf("%s%s is refused at %s", host, path, local)
				}
			}
			for _, host := range []string{"rebound.example", "127.0.0.1.rebound.example:7403", "localhost.example", ""} {
				if got := served(local, host, path); got != (remote && monitors) {
					t.Errorf("%s%s at %s: served is %v", host, path, local, got)
				}
			}
		}
	}
}
