package trust

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	pollInterval = 500 * time.Millisecond
	// refusalQuiet keeps a client that retries, or a port scan, from filling the log.
	refusalQuiet  = 10 * time.Second
	expiryWarning = 30 * 24 * time.Hour
)

// Guard secures a node's ports. A nil Guard is a node without security: its methods change nothing.
type Guard struct {
	files  *reloader[material]
	logger *slog.Logger

	mu          sync.Mutex
	passes      map[*pass]struct{}
	lastRefusal time.Time
}

// pass is a connection or a call that lasts only while its credential is good.
type pass struct {
	proof proof
	end   func()
	// As of the last check.
	material *material
	expires  time.Time
}

// NewGuard reads a node's directory. It returns nil if there is none.
func NewGuard(dir string, logger *slog.Logger) (*Guard, error) {
	if dir == "" {
		return nil, nil
	}
	var paths []string
	for _, name := range materialFiles {
		paths = append(paths, filepath.Join(dir, name))
	}
	files, err := newReloader(parseMaterial, paths...)
	if err != nil {
		return nil, fault.Invalid.Errorf("the TLS directory: %v", err)
	}
	return &Guard{files: files, logger: logger, passes: map[*pass]struct{}{}}, nil
}

func (g *Guard) material() *material { return g.files.current.Load() }

// Expires returns when the node's certificate, or one above it, ends. Without security it is zero.
func (g *Guard) Expires() time.Time {
	if g == nil {
		return time.Time{}
	}
	return g.material().own.Expires
}

// GossipKeys returns the keys of gossip, of which the first encrypts.
func (g *Guard) GossipKeys() [][]byte {
	if g == nil {
		return nil
	}
	return g.material().gossipKeys
}

// Run follows the files, and ends what their credentials no longer cover, until ctx ends.
func (g *Guard) Run(ctx context.Context) {
	if g == nil {
		return
	}
	var problem string
	var warned time.Time
	for ticker := time.Tick(pollInterval); ; {
		switch adopted, err := g.files.reload(); {
		case adopted:
			m := g.material()
			problem = ""
			g.logger.Info("reloaded the TLS directory", "certificate", m.own.ID, "expires", m.own.Expires, "cas", len(m.authorities), "revoked", len(m.revoked))
		case err != nil && err.Error() != problem:
			problem = err.Error()
			g.logger.Warn("the TLS directory has changed but is unfit, so its last good files stay in use", "cause", problem)
		}
		if time.Until(g.Expires()) < expiryWarning && time.Since(warned) > 24*time.Hour {
			warned = time.Now()
			g.logger.Warn("the node's certificate is near its end; renew it", "expires", g.Expires())
		}
		g.review()
		select {
		case <-ticker:
		case <-ctx.Done():
			return
		}
	}
}

// admit checks a credential. Unless release comes first, it calls end once that is no longer good.
func (g *Guard) admit(proof proof, end func()) (c Credential, release func(), err error) {
	m := g.material()
	if c, err = proof(m); err != nil {
		return c, nil, err
	}
	p := &pass{proof, end, m, c.Expires}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes[p] = struct{}{}
	return c, func() { g.release(p) }, nil
}

// admitCall returns a context that also ends with the credential.
func (g *Guard) admitCall(ctx context.Context, proof proof) (context.Context, context.CancelFunc, Credential, error) {
	ctx, end := context.WithCancel(ctx)
	c, release, err := g.admit(proof, end)
	if err != nil {
		end()
	} else {
		context.AfterFunc(ctx, release)
	}
	return ctx, end, c, err
}

func (g *Guard) release(p *pass) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.passes, p)
}

func (g *Guard) review() {
	m, now := g.material(), time.Now()
	g.mu.Lock()
	due := slices.DeleteFunc(slices.Collect(maps.Keys(g.passes)), func(p *pass) bool { return p.material == m && now.Before(p.expires) })
	g.mu.Unlock()
	for _, p := range due {
		if c, err := p.proof(m); err == nil {
			p.material, p.expires = m, c.Expires
		} else {
			g.release(p)
			p.end()
		}
	}
}

// refuse logs, now and then, why somebody was turned away, and returns the error to send.
func (g *Guard) refuse(address string, cause error) error {
	g.mu.Lock()
	due := time.Since(g.lastRefusal) > refusalQuiet
	if due {
		g.lastRefusal = time.Now()
	}
	g.mu.Unlock()
	if due {
		g.logger.Warn("refused a credential", "address", address, "cause", cause)
	}
	return fault.Unauthenticated.Errorf("%v", cause)
}
