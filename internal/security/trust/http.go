package trust

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"path"
	"strings"

	"github.com/dfnode/dfnode/internal/security/access"
)

// HTTPListener returns a listener for a server whose handler comes from [Guard.HTTPHandler].
func (g *Guard) HTTPListener(plain net.Listener) net.Listener {
	if g == nil {
		return plain
	}
	return tls.NewListener(plain, &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.serverConfig("http/1.1"), nil },
	})
}

// HTTPHandler lets anybody reach the probes, admins /debug, and any principal the rest. Routes find the
// caller with [access.From], and a request's context ends with its credential.
func (g *Guard) HTTPHandler(routes http.Handler) http.Handler {
	if g == nil {
		return routes
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/livez" || r.URL.Path == "/readyz" {
			routes.ServeHTTP(w, r.WithContext(access.With(r.Context(), new(access.Principal))))
			return
		}
		proof := proofOf(r)
		if proof == nil { // a browser's first request, which is no news for the log
			challenge(w, errNoCredential)
			return
		}
		ctx, end, c, err := g.admitCall(r.Context(), proof)
		defer end()
		switch {
		case err != nil:
			challenge(w, g.refuse(r.RemoteAddr, err))
		case !c.IsAdmin() && strings.HasPrefix(path.Clean("/"+r.URL.Path), "/debug"):
			http.Error(w, "permission denied: /debug is for admins", http.StatusForbidden)
		default:
			routes.ServeHTTP(w, r.WithContext(access.With(ctx, c.from(r.RemoteAddr))))
		}
	})
}

func proofOf(r *http.Request) proof {
	if _, password, basic := r.BasicAuth(); basic {
		return tokenProof(strings.TrimSpace(password))
	}
	if header := r.Header.Get("Authorization"); header != "" {
		return tokenProof(bearer(header))
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		return chainProof(r.TLS.PeerCertificates, x509.ExtKeyUsageClientAuth)
	}
	return nil
}

// challenge offers Basic authentication, for which a browser asks its user.
func challenge(w http.ResponseWriter, cause error) {
	w.Header().Set("WWW-Authenticate", `Basic realm="dfnode: any user name, and a token as the password"`)
	http.Error(w, cause.Error(), http.StatusUnauthorized)
}
