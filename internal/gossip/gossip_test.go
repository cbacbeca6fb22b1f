package gossip

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/testport"
)

func config(t *testing.T, role Role, label string) Config {
	address := fmt.Sprint("127.0.0.1:", testport.Block(t, 1))
	return Config{Listen: address, Advertise: address, Role: role, Label: label, Logger: slog.New(slog.DiscardHandler)}
}

func TestMembersComeAndGoByRole(t *testing.T) {
	const roleOther Role = 'x'
	events := make(chan string, 10)
	nodeConfig := config(t, RoleNode, "node")
	nodeConfig.OnChange = func(m Member, alive bool) { events <- fmt.Sprint(m.Label, " ", alive) }
	node, err := Start(nodeConfig)
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	other, err := Start(config(t, roleOther, "other"))
	if err != nil {
		t.Fatal(err)
	}
	await := func(want string) {
		select {
		case got := <-events:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("never heard %q", want)
		}
	}
	if err := other.Join(t.Context(), node.Address()); err != nil {
		t.Fatal(err)
	}
	await("other true")
	if got := other.Members(RoleNode); !slices.Equal(got, []Member{{RoleNode, "node", nodeConfig.Advertise, node.Name()}}) || len(node.Members(RoleNode)) != 0 {
		t.Fatalf("the nodes are %v and %v", got, node.Members(RoleNode))
	}
	_ = other.Close()
	await("other false")
}

func TestBadConfigIsRefused(t *testing.T) {
	long, hostless := config(t, RoleNode, strings.Repeat("x", 512)), config(t, RoleNode, "")
	hostless.Advertise = ":1"
	for cause, cfg := range map[string]Config{"over the limit": long, "names no host": hostless} {
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
