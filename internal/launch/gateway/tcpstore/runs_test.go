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

const workerKey = "/any"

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
		for _, r := range []*run{s.workers, s.agents} {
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
	early := cutOff.connect().send(opValidate, uint32(magic), opSet, workerKey, "live", opGet, workerKey)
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
	late := cutOff.connect().send(opValidate, uint32(magic), opGet, workerKey)
	<-arrivals
	late.expect("next")
}

func testReruns(a, b gateway) {
	for _, key := range []string{"/default_pg/0//cpu//0/0", "/exception_dump", "/torch.rendezvous.none"} {
		for range 2 {
			first := a.dial().send(opCheck, 1, key, opQueueLen, key+"/q", opAdd, key+"/n", 1).expect(notReady, 0, 1)
			first.send(opSet, key, "address", opQueuePush, key+"/q", "item", opQueueLen, key+"/q").expect(1)
			second := b.dial().send(opGet, key).expect("address")
			first.finish()
			a.dial().send(opGet, key).expect("address").finish() // the run lasts while any client does
			second.finish()
		}
	}
}

func TestNoRunReadsTheKeysOfAnother(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	a, b := startGateway(t, c), startGateway(t, c)
	testReruns(a, b)

	const agentKey = "/torch.rendezvous.job"
	agent := a.dial().send(opSet, agentKey, "state", opGet, agentKey).expect("state")
	idle := b.dial()
	a.dial().send(opSet, workerKey, "kept").finish()
	a.dial().send(opGet, workerKey).expect("kept").finish()
	idle.finish()
	b.dial().send(opCheck, 1, workerKey).expect(notReady)
	agent.send(opGet, agentKey).expect("state")
}

func TestAPolledKeyIsWatchedUntilItAppears(t *testing.T) {
	t.Parallel()
	var server *Server
	g := startGateway(t, testcluster.Start(t, 1).Client(t), func(s *Server) { server = s })
	poller := g.dial().send(opCheck, 1, polledSuffix).expect(notReady).send(opCheck, 1, workerKey).expect(notReady)
	if !server.watched([]string{polledSuffix}) || server.watched([]string{workerKey}) {
		t.Fatal("want a watch for the polled key alone")
	}
	poller.send(opSet, polledSuffix, "1")
	testcluster.Until(t, "the watch ends", func() bool { return !server.watched([]string{polledSuffix}) })
	poller.send(opCheck, 1, polledSuffix).expect(ready)
}
