// Package statuspage serves a read-only web page that shows a cluster, and what its jobs wait for.
//
// The page is rendered at the node, from the same reads that any client could make, so the access rules
// apply to it unchanged. Its script only fetches it again and patches in what differs.
package statuspage

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/security/access"
)

// policy lets the page use its own script and style, and nothing else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// readLimit outlasts a slow commit, and gives up on a leader that has lost its quorum.
const readLimit = 5 * time.Second

//go:embed assets templates
var files embed.FS

// Source is the node that serves the page.
type Source struct {
	Node string
	// Status needs no quorum.
	Status func(context.Context) (*pb.StatusResponse, error)
	// Read calls a method with an encoded request, on behalf of the principal in the context.
	Read func(ctx context.Context, method string, request []byte) ([]byte, error)
}

type handler struct {
	source    Source
	templates *template.Template
	status    shared[*pb.StatusResponse]
	pages     shared[[]byte] // gzipped
	turns     turns
}

// New returns the handler of "/" and "/assets/".
func New(source Source) http.Handler {
	h := &handler{source: source, turns: newTurns()}
	h.templates = template.Must(template.New("").Funcs(functions()).ParseFS(files, "templates/*.html"))
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", h.servePage)
	assets, _ := fs.ReadDir(files, "assets") // embedded
	for _, asset := range assets {
		routes.Handle("GET /assets/"+asset.Name(), http.FileServerFS(files))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// A page is shared only between viewers of one name and the same roles.
	page, err := h.pages.get(r.Context(), access.From(r.Context()).Owner()+"\x00"+q.link(), func(ctx context.Context) ([]byte, error) {
		return h.build(ctx, q)
	})
	if errors.Is(err, errBusy) {
		w.Header().Set("Retry-After", "5")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	var body io.Reader = bytes.NewReader(page)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
	} else {
		body, _ = gzip.NewReader(body) // render made it
	}
	_, _ = io.Copy(w, body) // the viewer has gone
}

func (h *handler) build(ctx context.Context, q query) ([]byte, error) {
	status, err := h.status.get(ctx, "", h.source.Status)
	if err != nil {
		return nil, err
	}
	v := &view{Query: q, Node: h.source.Node, Status: status}
	v.addFindings(status.GetFindings()...)
	if viewer := access.From(ctx); viewer != nil {
		v.Viewer = viewer.Name
	}
	finish, err := h.turns.take()
	if err != nil {
		return nil, err
	}
	defer finish()
	if status.GetLeader() != "" {
		ctx, cancel := context.WithTimeout(ctx, readLimit)
		defer cancel()
		v.load(reader{ctx, h.source, new(atomic.Int64)})
	}
	return h.render(v)
}

func (h *handler) render(v *view) ([]byte, error) {
	var page bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&page, gzip.BestSpeed) // the level is valid
	err := cmp.Or(h.templates.ExecuteTemplate(compressor, "page.html", v), compressor.Close())
	return page.Bytes(), err
}
