package statuspage

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// OnlyHosts refuses a request for any host but an IP address, localhost, or one of those given, which
// may have ports. Without TLS, another site could otherwise point its own name at the node, and read
// the page through a visitor's browser.
func OnlyHosts(next http.Handler, hosts ...string) http.Handler {
	known := []string{"localhost"}
	for _, host := range hosts {
		if name := hostName(host); name != "" {
			known = append(known, name)
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := hostName(r.Host)
		if _, err := netip.ParseAddr(name); err != nil && !slices.Contains(known, name) {
			http.Error(w, "a node without TLS serves this only under an IP address, localhost, its host's name, "+
				"or a name in --listen, --advertise or --join", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostName(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}
