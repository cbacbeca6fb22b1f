package worker

import (
	"cmp"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	fallbackWarning = "gossip is not available, so heartbeats take over"
	// refusalPause is the wait after the cluster has refused a heartbeat.
	refusalPause = 250 * time.Millisecond
)

// startGossip opens the port at which the leader checks the task, and then brings it into the pool.
func (t *Task) startGossip(config Config, credentials client.Credentials, spec *client.TaskSpec) (stop func(), err error) {
	if config.HeartbeatsOnly {
		return func() {}, nil
	}
	listen, err := withPort(cmp.Or(config.GossipListen, "127.0.0.1"))
	if err != nil {
		return nil, err
	}
	advertise, err := withPort(cmp.Or(config.GossipAdvertise, listen))
	if err != nil {
		return nil, err
	}
	var keys func() [][]byte
	switch {
	case credentials.GossipKeyFile != "":
		if keys, err = trust.FollowGossipKeys(credentials.GossipKeyFile); err != nil {
			return nil, fault.Invalid.Errorf("the gossip key: %v", err)
		}
	case credentials.CACert != "":
		t.logger.Warn(fallbackWarning, "cause", "the cluster uses TLS, and the credentials include no gossip key")
		return func() {}, nil
	case !config.InsecureGossip && !onLoopback(listen):
		t.logger.Warn(fallbackWarning, "cause", "without TLS, gossip on an address other than loopback must be allowed as insecure", "address", listen)
		return func() {}, nil
	}
	// What memberlist has to say concerns other members, and the leader reports what matters.
	pool, err := gossip.Start(gossip.Config{Listen: listen, Advertise: advertise, Role: gossip.RoleTask, Keys: keys, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.logger.Warn(fallbackWarning, "cause", err)
		return func() {}, nil
	}
	spec.GossipAddress, spec.GossipName = pool.Address(), pool.Name()
	return func() { _ = pool.Close() }, nil
}

// onLoopback leaves an address that does not resolve for the listener to report.
func onLoopback(address string) bool {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err != nil || resolved.IP.IsLoopback()
}

// withPort gives port 0, for any, to an address that has none.
func withPort(address string) (string, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), "0"), nil
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fault.Invalid.Errorf("the gossip address %.300q is not HOST or HOST:PORT", address)
	}
	return address, nil
}

// keepAlive leaves it to watch to say why the task is gone.
func (t *Task) keepAlive(c *client.Client) {
	for blocked := false; t.ctx.Err() == nil; {
		for beat, err := range c.Heartbeats(t.ctx, t.remote) {
			switch {
			case len(beat.Gone) > 0:
				return
			case err != nil && t.ctx.Err() == nil:
				t.logger.Warn("a heartbeat failed", "error", err)
			case beat.GossipProblem != "" && !blocked:
				blocked = true
				t.logger.Warn(fallbackWarning, "cause", "the leader cannot reach the gossip port: "+beat.GossipProblem)
			case beat.Gossiping && blocked:
				blocked = false
				t.logger.Info("gossip works again")
			}
		}
		wait.For(t.ctx, refusalPause)
	}
}
