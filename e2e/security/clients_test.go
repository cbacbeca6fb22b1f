package security

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

var adminRole = []string{access.RoleAdmin}

func testBadCredentialsFailAtOnce(s site) {
	ca, foreign := filepath.Join(s.PKI.Path("admin"), trust.CAFile), pki.Dir(s.t.TempDir())
	check(s.t, foreign.Init(pki.Request{Name: "cert", Roles: adminRole}, pki.Request{Name: "token", Roles: adminRole, Token: true}))
	for cause, credentials := range map[string]client.Credentials{
		"requires TLS":                       {},
		"requires a certificate":             {CACert: ca},
		"not from a trusted CA":              {Dir: foreign.Path("cert")},
		"not from a CA that the node trusts": {Dir: foreign.Path("cert"), CACert: ca},
		"token is not signed by a CA":        {Dir: foreign.Path("token"), CACert: ca},
		`certificate of "old" expired`:       s.Issue(s.t, pki.Request{Name: "old", Roles: adminRole, Valid: time.Nanosecond}),
		`token of "stale" expired`:           s.Issue(s.t, pki.Request{Name: "stale", Roles: adminRole, Valid: time.Nanosecond, Token: true}),
	} {
		c := s.ClientWith(s.t, credentials)
		_, err := c.CreateBarrier(s.ctx, "refused", oneInt)
		refused(s.t, "a write", err, codes.Unauthenticated, cause)
		if _, err = c.Status(s.ctx); !errors.Is(err, client.ErrUnauthenticated) || s.ctx.Err() != nil {
			s.t.Errorf("%s: status gave %v", cause, err)
		}
	}
	anybody := s.conn(client.Credentials{}, 0)
	_, err := pb.NewLimitServiceClient(anybody).GetLimits(s.ctx, &pb.GetLimitsRequest{})
	refused(s.t, "a plain RPC", err, codes.Unauthenticated, "requires TLS")
	must(healthpb.NewHealthClient(s.conn(client.Credentials{}, 0)).Check(s.ctx, &healthpb.HealthCheckRequest{}))

	_, _, err = s.open.ClientWith(s.t, s.own("admin")).Limits(s.ctx)
	refused(s.t, "a cluster without TLS", err, codes.Unauthenticated, "does not use TLS")
	// One address that has become another cluster's does not stop a client.
	c := must(client.New(append(s.open.Endpoints(), s.Endpoints()...), client.WithCredentials(s.own("admin"))))
	defer c.Close()
	must(c.Status(s.ctx))
}

func testATeamKeepsToItsNames(s site) {
	theirs := must(s.admin.CreateBarrier(s.ctx, "theirs/b", oneInt))
	seen := must(s.admin.CreateBarrier(s.ctx, "seen/b", oneInt))
	value := []tensor.Tensor{tensor.Scalar[int64](1)}
	for node := range s.Endpoints() { // the leader and its followers
		name := fmt.Sprint("team", node)
		credentials := s.Issue(s.t, pki.Request{Name: name, Token: node > 0, Roles: []string{access.RoleWrite + name + "/", access.RoleRead + "seen/"}})
		team := s.ClientWith(s.t, credentials, node)
		own := must(team.CreateBarrier(s.ctx, name+"/b", oneInt))
		refused(s.t, "an insert", team.Barrier(theirs.Name()).Insert(s.ctx, 0, []string{"k"}, value), codes.PermissionDenied, `may not write "theirs/b"`)
		_, err := team.Barrier(theirs.Name()).Info(s.ctx)
		refused(s.t, "a look", err, codes.PermissionDenied, `may not read "theirs/b"`)
		must(team.Barrier(seen.Name()).Info(s.ctx))
		if _, err = team.Barrier(seen.Name()).Take(s.ctx, 1); !errors.Is(err, client.ErrPermissionDenied) {
			s.t.Errorf("a reader's take gave %v", err)
		}
		check(s.t, own.Insert(s.ctx, 0, []string{"k"}, value)) // the refused writes left no gap in its numbers

		plain := pb.NewBarrierServiceClient(s.conn(credentials, node))
		_, err = plain.DeleteBarrier(s.ctx, &pb.DeleteBarrierRequest{Name: theirs.Name()})
		refused(s.t, "a plain RPC", err, codes.PermissionDenied, "may not write")
		must(plain.Take(s.ctx, &pb.TakeRequest{Name: own.Name(), Count: 1}))
	}
	if info := must(theirs.Info(s.ctx)); info.Ready != 0 {
		s.t.Errorf("a refused insert took effect: %+v", info)
	}
}

func testListingsShowWhatIsReadable(s site) {
	for _, name := range []string{"l/a", "l/b/1", "l/b/2", "l/c", "l/e/1", "l/f"} {
		must(s.admin.CreateBarrier(s.ctx, name, oneInt))
		must(s.admin.CreateJob(s.ctx, name, client.JobSpec{MinSize: 1}))
		must(s.admin.SyncPoint(name).Arrive(s.ctx, "me", client.WithParties(1)))
	}
	credentials := s.Issue(s.t, pki.Request{Name: "lister", Roles: []string{access.RoleRead + "l/b/", access.RoleRead + "l/d/", access.RoleWrite + "l/e/"}})
	c, all := s.ClientWith(s.t, credentials), []string{"l/b/1", "l/b/2", "l/e/1"}
	same := func(what string, got, want []string) {
		if !slices.Equal(got, want) {
			s.t.Errorf("%s are %q, want %q", what, got, want)
		}
	}
	for prefix, want := range map[string][]string{"": all, "l/": all, "l/b": all[:2], "l/b/2": all[1:2], "l/c": nil} {
		same("barriers at "+prefix, collect(c.Barriers(s.ctx, prefix), func(b client.BarrierInfo) string { return b.Name }), want)
	}
	same("jobs", collect(c.Jobs(s.ctx, ""), func(j client.JobInfo) string { return j.Name }), all)
	same("sync points", collect(c.SyncPoints(s.ctx, ""), func(p client.SyncPointInfo) string { return p.Name }), all)

	var paged []string
	plain := pb.NewBarrierServiceClient(s.conn(credentials, 0))
	for request, more := (&pb.ListBarriersRequest{PageSize: 1}), true; more; more = request.PageToken != "" {
		page := must(plain.ListBarriers(s.ctx, request))
		for _, b := range page.Barriers {
			paged = append(paged, b.Name)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "l/c" || request.PageToken == "l/f" {
			s.t.Errorf("a token gives away the name %q", request.PageToken)
		}
	}
	same("pages of one", paged, all)
}

func testHTTP(s site) {
	address := netip.MustParseAddrPort(s.Endpoints()[0])
	reader := s.Issue(s.t, pki.Request{Name: "browser", Token: true, Roles: []string{access.RoleRead + "web/"}})
	token := strings.TrimSpace(must(trust.ReadText(filepath.Join(reader.Dir, trust.TokenFile))))
	get := func(credentials client.Credentials, path string, prepare func(*http.Request)) (int, string) {
		config := must(trust.Paths(credentials).TLSConfig())
		config.ServerName = "" // a browser checks the host that it dials
		request := must(http.NewRequestWithContext(s.ctx, http.MethodGet, fmt.Sprintf("https://%v:%d%s", address.Addr(), address.Port()+3, path), nil))
		if prepare != nil {
			prepare(request)
		}
		response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
		check(s.t, err)
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	bearer := func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
	for _, c := range []struct {
		credentials client.Credentials
		path        string
		prepare     func(*http.Request)
		want        int
	}{
		{reader, "/livez", nil, http.StatusOK},
		{reader, "/", nil, http.StatusUnauthorized},
		{reader, "/metrics", nil, http.StatusUnauthorized},
		{reader, "/livez/../metrics", nil, http.StatusUnauthorized},
		{reader, "/metrics", func(r *http.Request) { r.SetBasicAuth("", token+"x") }, http.StatusUnauthorized},
		{reader, "/nothing", func(r *http.Request) { r.SetBasicAuth("any", token) }, http.StatusNotFound},
		{reader, "/nothing", bearer, http.StatusNotFound},
		{reader, "/debug/pprof/", bearer, http.StatusForbidden},
		{s.writer("web"), "/x/../debug/pprof/", nil, http.StatusForbidden},
		{s.own("admin"), "/debug/nothing", nil, http.StatusNotFound},
	} {
		if status, body := get(c.credentials, c.path, c.prepare); status != c.want {
			s.t.Errorf("%s gave %d, want %d: %.200s", c.path, status, c.want, body)
		}
	}
}

func testACallEndsWithItsCredential(s site) {
	take := func(r pki.Request) (*client.Barrier, <-chan error) {
		r.Roles = []string{access.RoleWrite + "end/"}
		b, end := must(s.admin.CreateBarrier(s.ctx, "end/"+r.Name, oneInt)), make(chan error, 1)
		c := s.ClientWith(s.t, s.Issue(s.t, r))
		go func() {
			_, err := c.Barrier(b.Name()).Take(s.ctx, 1)
			end <- err
		}()
		return b, end
	}
	endsWith := func(end <-chan error, kind error, cause string) {
		if err := <-end; !errors.Is(err, kind) || !errors.Is(err, client.ErrUnauthenticated) || !strings.Contains(err.Error(), cause) || s.ctx.Err() != nil {
			s.t.Errorf("a take ended with %v, want %q", err, cause)
		}
	}
	_, expiring := take(pki.Request{Name: "brief", Valid: 3 * time.Second})
	first, byName := take(pki.Request{Name: "lost"})
	second, byID := take(pki.Request{Name: "leaked", Token: true})
	testcluster.Until(s.t, "the takes wait", func() bool { return must(first.Info(s.ctx)).WaitingTakes+must(second.Info(s.ctx)).WaitingTakes == 2 })
	must(s.PKI.Revoke(false, "lost", must(trust.DescribeToken(filepath.Join(s.PKI.Path("leaked"), trust.TokenFile))).ID))
	endsWith(byName, client.ErrOutcomeUnknown, "is revoked")
	endsWith(byID, client.ErrOutcomeUnknown, "is revoked")
	endsWith(expiring, client.ErrUnauthenticated, "expired at")

	// Only that one token of the name was revoked.
	must(s.PKI.Renew(0, "leaked"))
	must(s.ClientWith(s.t, s.own("leaked")).Status(s.ctx))
}
