package cluster

import (
	"net"
	"strings"
	"testing"
	"time"
)

func TestAddressDefaults(t *testing.T) {
	for want, c := range map[string]Config{
		"h:7400 h:7401 h:7401 h:7402 h:7402":                {Listen: "h:7400"},
		"h:7400 :7401 h:7401 :7402 h:7402":                  {Listen: ":7400", Advertise: "h"},
		"h:80 [::]:7401 h:81 [::]:7402 h:82":                {Listen: "[::]:7400", Advertise: "h:80"},
		"h:7400 r:9 r:9 0.0.0.0:8 h:8":                      {Listen: "h:7400", RaftListen: "r:9", GossipListen: "0.0.0.0:8"},
		"[::1]:7400 [::1]:7401 proxy:1 [::1]:7402 [::1]:20": {Listen: "[::1]:7400", RaftAdvertise: "proxy:1", GossipAdvertise: "[::1]:20"},
	} {
		c.Name, c.DataDir = "n1", "data"
		noError(t, c.complete())
		if got := strings.Join([]string{c.Advertise, c.RaftListen, c.RaftAdvertise, c.GossipListen, c.GossipAdvertise}, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBadConfigNamesTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Config){
		"node name":          func(c *Config) { c.Name = "a@b\n" },
		"data directory":     func(c *Config) { c.DataDir = "" },
		"listen address":     func(c *Config) { c.Listen = "7400" },
		"cannot dial":        func(c *Config) { c.Listen = "0.0.0.0:7400" },
		"address for gossip": func(c *Config) { c.Listen = "127.0.0.1:65534" },
		"join address":       func(c *Config) { c.Join = []string{"http://127.0.0.1:1"} },
		"expected number":    func(c *Config) { c.Expect = -1 },
		"election timeout":   func(c *Config) { c.ElectionTimeout = time.Millisecond },
		"between snapshots":  func(c *Config) { c.SnapshotBytes = -1 },
	} {
		c := Config{Name: "n1", DataDir: "data", Listen: "127.0.0.1:7400"}
		spoil(&c)
		if err := c.complete(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestFailedStartReleasesEverything(t *testing.T) {
	t.Parallel()
	c := Config{Name: "n1", DataDir: t.TempDir(), Listen: freeListen(t), GossipListen: freeListen(t)}
	taken, err := net.Listen("tcp", c.GossipListen)
	noError(t, err)
	if _, err := Start(c); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Fatalf("got %v", err)
	}
	noError(t, taken.Close())
	n, err := Start(c)
	noError(t, err)
	waitUntil(t, "the node leads", func() bool { leader, _, _ := n.Peers.Leader(); return leader.Self })
	noError(t, n.Close())
}
