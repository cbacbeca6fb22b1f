package trust_test

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testbuffer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPKI(t testing.TB, more ...pki.Request) pki.Dir {
	t.Helper()
	dir := pki.Dir(t.TempDir())
	check(t, dir.Init(append(pki.FirstRequests([]string{"node"}, nil, 0), more...)...))
	return dir
}

func text(dir, name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }

func put(t testing.TB, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// logbook is a log that a test can wait on.
type logbook struct{ testbuffer.Buffer }

func (l *logbook) await(t *testing.T, phrase string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if strings.Contains(l.String(), phrase) {
			return
		}
	}
	t.Fatalf("%q was never logged", phrase)
}

// Kubernetes links each file into ..data, and swaps that link.
func TestReloadFollowsASwapAndPassesOverHalfAPair(t *testing.T) {
	t.Parallel()
	dir, mount := newPKI(t), t.TempDir()
	publish := func(version string) {
		check(t, os.CopyFS(filepath.Join(mount, version), os.DirFS(dir.Path("node"))))
		check(t, os.Symlink(version, filepath.Join(mount, "..next")))
		check(t, os.Rename(filepath.Join(mount, "..next"), filepath.Join(mount, "..data")))
	}
	publish("..1")
	for _, entry := range must(os.ReadDir(dir.Path("node"))) {
		check(t, os.Symlink(filepath.Join("..data", entry.Name()), filepath.Join(mount, entry.Name())))
	}
	var log logbook
	guard := must(trust.NewGuard(mount, slog.New(slog.NewTextHandler(&log, nil))))
	go guard.Run(t.Context())
	first := guard.Expires()

	must(dir.Renew(time.Hour, "node"))
	put(t, mount, trust.CertFile, text(dir.Path("node"), trust.CertFile))
	log.await(t, "does not hold the key of")
	if !guard.Expires().Equal(first) {
		t.Error("half of a pair was taken up")
	}
	publish("..2")
	log.await(t, "near its end")
	if time.Until(guard.Expires()) > time.Hour {
		t.Errorf("the certificate in use ends at %v", guard.Expires())
	}
}

func TestUnfitFilesAreNamedAndNotQuoted(t *testing.T) {
	dir, foreign := newPKI(t, pki.Request{Name: "brief", Node: true, Valid: time.Nanosecond}), newPKI(t)
	node := dir.Path("node")
	key, ca := text(node, trust.KeyFile), text(node, trust.CAFile)
	pairOf := func(dir string) map[string]string {
		return map[string]string{trust.CertFile: text(dir, trust.CertFile), trust.KeyFile: text(dir, trust.KeyFile)}
	}
	for want, files := range map[string]map[string]string{
		"ca.crt does not hold whole":  {trust.CAFile: ca + ca[:len(ca)/2]},
		"tls.crt does not hold whole": {trust.CertFile: key},
		"does not hold the key of":    {trust.KeyFile: key[:len(key)/2]},
		"not a node's certificate":    pairOf(dir.Path("admin")),
		"not from a CA":               pairOf(foreign.Path("node")),
		"expired at":                  pairOf(dir.Path("brief")),
		"is not 32 bytes in base64":   {trust.GossipFile: strings.Split(key, "\n")[1]},
		"holds no key":                {trust.GossipFile: "\n"},
		"over the limit":              {trust.RevokedFile: strings.Repeat("x", 5<<20)},
	} {
		spoilt := filepath.Join(t.TempDir(), "node")
		check(t, os.CopyFS(spoilt, os.DirFS(node)))
		for name, text := range files {
			put(t, spoilt, name, text)
		}
		_, err := trust.NewGuard(spoilt, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), strings.Split(key, "\n")[1][:20]) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// ask returns the status of a request with a token, and the name of whoever it was let in as.
func ask(guard *trust.Guard, token string) (status int, body string) {
	request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	guard.HTTPHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(strings.Join(access.From(r.Context()).Roles(), " ")))
	})).ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

var reader = pki.Request{Name: "reader", Token: true, Roles: []string{access.RoleRead + "a/"}}

func TestFilesReadAsPeopleSaveThem(t *testing.T) {
	dir := newPKI(t, reader)
	token := strings.TrimSpace(text(dir.Path("reader"), trust.TokenFile))
	must(dir.Revoke(false, "reader"))
	for _, name := range []string{"node", "reader"} {
		for _, entry := range must(os.ReadDir(dir.Path(name))) {
			windows := "\r\n" + strings.ReplaceAll(text(dir.Path(name), entry.Name()), "\n", "\r\n")
			put(t, dir.Path(name), entry.Name(), must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)))
		}
	}
	must(must(trust.Paths{Dir: dir.Path("reader")}.Resolve()).DialOptions())
	if _, body := ask(must(trust.NewGuard(dir.Path("node"), slog.New(slog.DiscardHandler))), token); !strings.Contains(body, "is revoked") {
		t.Errorf("a revoked token got %q", body)
	}
}

func FuzzToken(f *testing.F) {
	dir := newPKI(f, reader)
	guard, token := must(trust.NewGuard(dir.Path("node"), slog.New(slog.DiscardHandler))), strings.TrimSpace(text(dir.Path("reader"), trust.TokenFile))
	if status, roles := ask(guard, token); status != http.StatusOK || roles != reader.Roles[0] {
		f.Fatalf("a good token got %d: %s", status, roles)
	}
	parts, encode := strings.Split(token, "."), func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	admin := encode(`{"aud":"dfnode","sub":"x","exp":99999999999,"roles":["dfnode:admin"]}`)
	f.Add(parts[0] + "." + admin + "." + parts[2])
	f.Add(encode(`{"alg":"none"}`) + "." + admin + ".")
	f.Add(encode(`{"alg":"HS256"}`) + "." + admin + "." + parts[2])
	f.Add(strings.TrimSpace(text(newPKI(f, pki.Request{Name: "x", Token: true, Roles: []string{access.RoleAdmin}}).Path("x"), trust.TokenFile)))
	f.Add("")
	f.Fuzz(func(t *testing.T, other string) {
		if status, body := ask(guard, other); status != http.StatusUnauthorized && body != reader.Roles[0] {
			t.Errorf("%q got %d: %s", other, status, body)
		}
	})
}

func FuzzFiles(f *testing.F) {
	dir := newPKI(f, reader)
	f.Add(text(dir.Path("node"), trust.CAFile))
	f.Add(text(dir.Path("node"), trust.GossipFile))
	f.Add(text(dir.Path("reader"), trust.TokenFile))
	f.Fuzz(func(t *testing.T, content string) {
		put(t, string(dir), "file", content)
		path := dir.Path("file")
		if certificates, err := trust.ReadCertificates(path); err == nil && len(certificates) == 0 {
			t.Error("no certificate, and no error")
		}
		if keys, err := trust.ReadGossipKeys(path); err == nil && len(keys[0]) != trust.GossipKeyBytes {
			t.Errorf("a key of %d bytes", len(keys[0]))
		}
		if c, err := trust.DescribeToken(path); err == nil && (c.IsNode() || len(c.Roles()) == 0) {
			t.Errorf("a token of %+v", c.Principal)
		}
		if revoked, _ := trust.ReadRevoked(path); revoked[""] {
			t.Error("a blank line revokes every token without an ID")
		}
	})
}
