package tcpstore

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/testing/testbuffer"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

const workerKey = "/default_pg/0"

func TestACredentialForTheJobAloneIsEnough(t *testing.T) {
	t.Parallel()
	cluster := testcluster.StartSecure(t, 1)
	scoped := cluster.Issue(t, pki.Request{Name: "worker", Roles: []string{access.RoleWrite + t.Name()}})
	testReruns(startGateway(t, cluster.ClientWith(t, scoped)), startGateway(t, cluster.ClientWith(t, scoped)))
}

func TestAGatewayThatLosesItsPresence(t *testing.T) {
	t.Parallel()
	c, arrivals := testcluster.Start(t, 1).Client(t), make(chan context.CancelFunc)
	var log testbuffer.Buffer
	other, cutOff := startGateway(t, c), startGateway(t, c, func(s *Server) {
		s.logger = slog.New(slog.NewTextHandler(&log, nil))
		for _, r := range s.runs {
			// Each hold waits until the test takes the means to end it.
			r.hold = func(ctx context.Context, key string, value []byte) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				select {
				case arrivals <- cancel:
				case <-ctx.Done():
				}
				return r.store.Hold(ctx, key, value)
			}
		}
	})
	awaitPresent := func(want int) {
		testcluster.Until(t, "the gateways come or go", func() bool {
			present := 0
			for _, err := range c.Job(t.Name()).Store(0).List(t.Context(), "dfnode-gateway/workers/present/") {
				if err != nil {
					t.Fatal(err)
				}
				present++
			}
			return present == want
		})
	}
	early := cutOff.dial().send(opSet, workerKey, "live", opGet, workerKey)
	interrupt := <-arrivals
	early.expect("live")

	// It is back before anyone has missed it.
	interrupt()
	interrupt = <-arrivals
	awaitPresent(1)
	other.dial().send(opGet, workerKey).expect("live").finish()

	interrupt()
	awaitPresent(0)
	other.dial().send(opCheck, 1, workerKey, opSet, workerKey, "next", opGet, workerKey).expect(notReady, "next")
	early.expectHangUp()
	testcluster.Until(t, "it logs why", func() bool { return strings.Contains(log.String(), "a new run began") })
	late := cutOff.dial().send(opGet, workerKey)
	<-arrivals
	late.expect("next")
}
