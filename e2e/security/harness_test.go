package security

import (
	"context"
	"iter"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

var oneInt = []tensor.Spec{{DType: tensor.Int64}}

// must is for steps that only set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, what string, err error, code codes.Code, phrase string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%s gave %v (%v), want %v with %q", what, status.Code(err), err, code, phrase)
	}
}

func collect[T, U any](items iter.Seq2[T, error], pick func(T) U) (all []U) {
	for item, err := range items {
		all = append(all, pick(must(item, err)))
	}
	return all
}

// site is one test's use of a shared cluster.
type site struct {
	*testcluster.Cluster
	open  *testcluster.Cluster // has no TLS
	t     *testing.T
	ctx   context.Context
	admin *client.Client
}

// writer issues a certificate for the names under NAME/.
func (s site) writer(name string) client.Credentials {
	return s.Issue(s.t, pki.Request{Name: name, Roles: []string{access.RoleWrite + name + "/"}})
}

// conn is a plain gRPC connection to one node.
func (s site) conn(credentials client.Credentials, node int) *grpc.ClientConn {
	secure := must(must(trust.Paths(credentials).Resolve()).DialOptions())
	conn := must(grpc.NewClient("passthrough:///"+s.Endpoints()[node], append(dial.Options(), secure...)...))
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s site) own(name string) client.Credentials { return client.Credentials{Dir: s.PKI.Path(name)} }

func TestRefusals(t *testing.T) {
	t.Parallel()
	cluster, open := testcluster.StartSecure(t, 3), testcluster.Start(t, 1)
	for name, test := range map[string]func(site){
		"credentials":   testBadCredentialsFailAtOnce,
		"names":         testATeamKeepsToItsNames,
		"listings":      testListingsShowWhatIsReadable,
		"saved replies": testSavedRepliesStayWithTheirOwner,
		"forwarding":    testOnlyNodesForward,
		"raft":          testOnlyNodesJoinRaft,
		"admin":         testEveryOtherMethodIsForAdmins,
		"tasks":         testAnotherTeamsTasksAreOutOfReach,
		"gossip key":    testTheGossipKeyEvictsNobody,
		"gossip port":   testNodesDialOnlyATasksOwnAddress,
		"plain gossip":  testGossipOffLoopbackIsClosedByDefault,
		"http":          testHTTP,
		"end":           testACallEndsWithItsCredential,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(site{cluster, open, t, testcluster.Context(t), cluster.Client(t)})
		})
	}
}
