package transport

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/dfnode/dfnode/cluster"
)

// monitoringRoutes are asked for under names that a node cannot know, such as a Kubernetes Service's.
var monitoringRoutes = []string{"/livez", "/readyz", "/metrics"}

// underOwnNames refuses a request for any host but an IP address, localhost, or a name of the node's.
// Another site could otherwise point its own name at the node, and read it through a visitor's browser.
// With TLS, the certificate prevents that.
func underOwnNames(cfg cluster.Config, next http.Handler) http.Handler {
	if cfg.TLSDir != "" {
		return next
	}
	own, _ := os.Hostname() // empty at worst
	known := []string{"localhost"}
	for _, host := range append([]string{own, cfg.Listen, cfg.Advertise}, cfg.Join...) {
		if name := hostName(host); name != "" {
			known = append(known, name)
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := hostName(r.Host)
		if _, err := netip.ParseAddr(name); err != nil && !slices.Contains(known, name) && !remoteMonitoring(r) {
			http.Error(w, "a node without TLS serves this only under an IP address, localhost, its host's name, "+
				"or a name in --listen, --advertise or --join", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// remoteMonitoring reports whether a probe or a scrape came to an address that --insecure has opened.
func remoteMonitoring(r *http.Request) bool {
	local, known := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return known && !local.IP.IsLoopback() && slices.Contains(monitoringRoutes, r.URL.Path)
}

func hostName(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}
