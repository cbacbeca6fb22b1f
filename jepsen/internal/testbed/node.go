package testbed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/faulthook/disk"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// Node is a member of the cluster. If it stops for no reason of the harness's, that goes into the history.
type Node struct {
	*localcluster.Node
	// Admin goes around the proxies.
	Admin pb.ClusterServiceClient

	bed          *Testbed
	conn         *grpc.ClientConn
	settingsPath string

	mu       sync.Mutex
	settings control.Settings
	excused  bool // it may have stopped
}

func (n *Node) connect() error {
	paths, err := trust.Paths(n.Credentials).Resolve()
	if err != nil {
		return err
	}
	secure, err := paths.DialOptions()
	if err != nil {
		return err
	}
	n.conn, err = grpc.NewClient("passthrough:///"+n.Address, append(dial.Options(), secure...)...)
	n.Admin = pb.NewClusterServiceClient(n.conn)
	return err
}

// Adjust changes the node's clock or disk, for this process and the next.
func (n *Node) Adjust(change func(*control.Settings)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.settings)
	return n.settings.Write(n.settingsPath)
}

// MayStop excuses the node from running until the next Revive.
func (n *Node) MayStop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.noteCrash()
	n.excused = true
}

func (n *Node) noteCrash() {
	if !n.excused && !n.Running() {
		state, _ := n.Wait(context.Background())
		n.recordCrash(fmt.Sprintf("it ended by itself (%v), and its log ends: %s", state, n.LogTail(1)))
	}
}

func (n *Node) recordCrash(note string) {
	n.bed.Recorder.Add(history.Op{Source: history.Nodes, Actor: n.ID, Kind: check.Crash, Call: n.bed.Recorder.Now(), Outcome: history.Failed, Note: note})
}

var panicLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).*`)

// notePanics finds the crashes that not even a full disk excuses.
func (n *Node) notePanics() {
	log, _ := os.ReadFile(n.LogPath)
	for _, line := range panicLine.FindAll(log, -1) {
		n.recordCrash(fmt.Sprintf("its log has the line %q", line))
	}
}

// Kill is kill -9.
func (n *Node) Kill() {
	n.MayStop()
	n.Node.Kill()
}

// Revive starts the node unless it runs.
func (n *Node) Revive() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.noteCrash()
	if n.excused = false; n.Running() {
		return nil
	}
	return n.Start()
}

// Wipe kills the node and takes its disk away.
func (n *Node) Wipe() error {
	n.Kill()
	return errors.Join(n.Node.Wipe(), n.disk().Discard())
}

func (n *Node) disk() *disk.Disk { return disk.New(n.DataDir) }

// HasDiskFaults reports whether the system lets the node's syncs be intercepted.
func (n *Node) HasDiskFaults() bool { return n.disk().Attached() }

// LosePower kills the node, and drops what it had not synced; see [disk.Disk.LosePower].
func (n *Node) LosePower(torn *rand.Rand) (droppedPages int, err error) {
	n.Kill()
	return n.disk().LosePower(torn)
}
