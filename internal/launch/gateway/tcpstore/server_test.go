package tcpstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

const (
	ready    = byte(replyReady)
	notReady = byte(replyNotReady)
	canceled = byte(replyCanceled)
)

type gateway struct {
	t       *testing.T
	job     *client.Job
	address string
	waits   func() []activity.Wait
}

func startGateway(t *testing.T, c *client.Client, tweaks ...func(*Server)) gateway {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	record := &activity.Process{}
	g := gateway{t, c.Job(t.Name()), listener.Addr().String(), func() []activity.Wait { return record.Report(0).Waiting }}
	server := New(c, t.Name(), 0, slog.New(slog.NewTextHandler(t.Output(), nil)))
	for _, tweak := range tweaks {
		tweak(server)
	}
	t.Cleanup(server.Close)
	server.Serve(listener, record)
	return g
}

type peer struct {
	net.Conn
	t *testing.T
}

func (g gateway) connect() peer {
	g.t.Helper()
	conn, err := net.Dial("tcp", g.address)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testcluster.Patience))
	return peer{conn, g.t}
}

func (g gateway) dial() peer {
	g.t.Helper()
	return g.connect().send(opValidate, uint32(magic), opPing, uint32(7)).expect(uint32(7))
}

func (g gateway) awaitWait(want string) {
	g.t.Helper()
	testcluster.Until(g.t, "the process waits for "+want, func() bool { return fmt.Sprint(g.waits()) == want })
}

func (p peer) send(fields ...any) peer {
	p.t.Helper()
	if _, err := p.Write(encode(fields...)); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p peer) expect(fields ...any) peer {
	p.t.Helper()
	want := encode(fields...)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(p, got); err != nil || !bytes.Equal(got, want) {
		p.t.Fatalf("got %.200q (%v), want %.200q", got, err, want)
	}
	return p
}

func (p peer) expectHangUp() {
	p.t.Helper()
	if rest, err := io.ReadAll(p); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("got %.200q (%v), want the connection closed", rest, err)
	}
}

// finish returns once the server has run all that was sent, and let the connection go.
func (p peer) finish() {
	p.t.Helper()
	_ = p.Conn.(*net.TCPConn).CloseWrite()
	p.expectHangUp()
}

// protocolTests take two gateways to one store.
var protocolTests = map[string]func(a, b gateway){
	"keys": testKeys, "queues": testQueues, "waits": testWaits, "barrier": testBarrier, "large": testLargeBatch,
	"refusals": testRefusals, "closing": testWritesOutliveTheirConnection,
}

func TestProtocol(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 1)
	tests := map[string]func(a, b gateway){"get after wait": testAGetReturnsWhatItsWaitFound}
	maps.Copy(tests, protocolTests)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a := startGateway(t, cluster.Client(t))
			if err := a.job.Store(0).Set(t.Context(), "another's", nil); err != nil {
				t.Fatal(err)
			}
			a.dial() // an idle client, which makes it all one run
			test(a, startGateway(t, cluster.Client(t)))
		})
	}
}

func testKeys(a, b gateway) {
	p := a.dial()
	p.send(opSet, "/k", "v", opAppend, "/k", "w", opGet, "/k", opGet, "/none").expect("vw", "")
	p.send(opCompareSet, "/c", "want", "new", opCheck, 1, "/c").expect("want", notReady)
	p.send(opCompareSet, "/c", "", "one", opCompareSet, "/c", "", "two", opCompareSet, "/c", "one", "").expect("one", "one", "")
	p.send(opSet, "/n", " 12x", opAdd, "/n", -2, opGet, "/n").expect(10, "10")
	p.send(opMultiSet, 2, "/\xff%", "1", "/m", "2", opMultiGet, 2, "/m", "/\xff%").expect("2", "1")
	p.send(opDelete, "/m", opDelete, "/m", opCheck, 0, opCheck, 2, "/k", "/c").expect(1, 0, ready, ready)
	b.dial().send(opNumKeys, opDelete, "/c", opDelete, "/k", opDelete, "/n", opListKeys).expect(4, 1, 1, 1, 1, "/\xff%")
}

func testQueues(a, b gateway) {
	waiter := b.dial().send(opWait, 1, "/q")
	a.dial().send(opQueuePush, "/q", "x", opQueuePush, "/q", "", opQueueLen, "/q", opCheck, 1, "/q", opNumKeys).expect(2, ready, 0)
	waiter.expect(ready).send(opQueuePop, "/q", opQueuePop, "/q", opQueuePop, "/q").expect(2, "x", 1, "", 0)
}

func testWaits(a, b gateway) {
	waiter, writer := a.dial(), b.dial()
	waiter.send(opWait, 1, "/never", opCancelWait).expect(canceled)
	writer.send(opSet, "/never", "", opCheck, 1, "/never").expect(ready)
	waiter.send(opWait, 0).expect(ready).send(opWait, 2, "/x", "/y")
	a.awaitWait(`[key "/x" key "/y"]`)
	writer.send(opSet, "/x", "")
	a.awaitWait(`[key "/y"]`)
	waiter.send(opPing, uint32(9)).expect(uint32(9))
	writer.send(opDelete, "/x", opSet, "/y", "").expect(1)
	waiter.expect(ready).send(opCancelWait).expect(canceled)
	a.awaitWait("[]")
}

func testAGetReturnsWhatItsWaitFound(a, b gateway) {
	reader, writer := a.dial(), b.dial()
	reader.send(opSet, "/k", "found", opWait, 1, "/k").expect(ready)
	writer.send(opSet, "/k", "later", opCheck, 1, "/k").expect(ready)
	reader.send(opGet, "/k", opGet, "/k").expect("found", "later")
	reader.send(opWait, 1, "/k").expect(ready).send(opSet, "/k", "own", opGet, "/k").expect("own")
	reader.send(opWait, 1, "/k").expect(ready).send(opGet, "/other").expect("")
}

func testBarrier(a, b gateway) {
	first, second := a.dial(), b.dial()
	for _, size := range []int{2, 4} {
		first.send(opBarrier, "/b", size)
		a.awaitWait(`[barrier "/b"]`)
		second.send(opBarrier, "/b", size).expect(ready)
		first.expect(ready)
	}
	first.send(opBarrier, "/b", 9, opCancelWait, opGet, "/b", opNumKeys).expect(canceled, "5", 1)

	// The key is used again at once, and then an add skips the size.
	first.send(opBarrier, "/again", 2)
	a.awaitWait(`[barrier "/again"]`)
	second.send(opBarrier, "/again", 2, opDelete, "/again", opBarrier, "/again", 2).expect(ready, 1)
	first.expect(ready)
	b.awaitWait(`[barrier "/again"]`)
	first.send(opAdd, "/again", 1, opBarrier, "/again", 2).expect(2, ready)
	second.expect(ready)
	first.send(opSet, "/text", "last", opBarrier, "/text", 2).expectHangUp()
}

func testLargeBatch(a, _ gateway) {
	value := strings.Repeat("v", maxValueBytes)
	a.dial().send(opMultiSet, 3, "/1", value, "/2", value, "/3", value, opCompareSet, "/3", value, value, opGet, "/1").expect(value, value)
}

func testRefusals(a, _ gateway) {
	a.connect().send(opPing, uint32(1)).expectHangUp()
	a.connect().send(opValidate, uint32(1)).expectHangUp()
	a.dial().send(opGet, maxKeyBytes+1).expectHangUp()
	a.dial().send(opSet, "/text", "abc", opAdd, "/text", 1).expectHangUp()
	a.dial().send(opMultiSet, 2, "/half", "", "/cut").finish()
	a.dial().send(opGet, "/text", opCheck, 1, "/half").expect("abc", notReady)
	full := strings.Repeat("v", maxValueBytes)
	a.dial().send(opSet, "/full", full, opAppend, "/full", full, opAppend, "/full", "v", opPing, uint32(1)).expectHangUp()
}

func testWritesOutliveTheirConnection(a, b gateway) {
	p, want := a.dial(), ""
	for i := range 2000 {
		p.send(opAppend, "/log", fmt.Sprint(i, ","))
		want += fmt.Sprint(i, ",")
	}
	_ = p.send(opSet, "/done", "").Close()
	b.dial().send(opWait, 1, "/done").expect(ready).send(opGet, "/log").expect(want)
}

func TestWritesActOnceAndInOrderWhileLeadersAreLost(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	g := startGateway(t, cluster.Client(t))
	waiter, p := g.dial().send(opWait, 1, "/done"), g.dial()
	log, sum := "", 0
	for range 2 {
		leader, stopped := cluster.Leader(), make(chan struct{})
		go func() {
			defer close(stopped)
			cluster.Stop(leader)
		}()
		for done := false; !done; {
			select {
			case <-stopped:
				done = true
			default:
			}
			for i := range 20 {
				p.send(opAppend, "/log", fmt.Sprint(sum, ".", i, " "))
				log += fmt.Sprint(sum, ".", i, " ")
			}
			sum++
			p.send(opAdd, "/sum", 1).expect(sum)
		}
		cluster.Restart(leader)
	}
	p.send(opGet, "/log", opSet, "/done", "").expect(log)
	waiter.expect(ready)
}
