package testbed

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// OldCopy is a node's data directory as it once was.
type OldCopy struct {
	node   *Node
	path   string
	raftID string
	starts storage.Starts
}

// TakeCopy kills the node and copies its directory, which gives what a snapshot of the volume would hold.
func (n *Node) TakeCopy() (*OldCopy, error) {
	n.Kill()
	c := &OldCopy{node: n, path: n.DataDir + ".copy"}
	if err := os.CopyFS(c.path, os.DirFS(n.DataDir)); err != nil {
		return nil, err
	}
	dir, err := storage.Open(c.path, n.ID, slog.New(slog.DiscardHandler), func(error) {})
	if err != nil {
		return nil, err
	}
	c.raftID, c.starts = dir.Identity().ID, dir.Log.Starts()
	return c, dir.Close()
}

// Noticeable fails unless every other node has on its disk a start that the copy lacks.
func (c *OldCopy) Noticeable() error {
	for _, n := range c.node.bed.Nodes {
		seen, err := storage.WitnessedIn(n.DataDir)
		if err != nil {
			return err
		}
		if n != c.node && !c.starts.Lacks(seen.Nodes[c.raftID].Start) {
			return fmt.Errorf("%s has seen no later start of %s", n.ID, c.node.ID)
		}
	}
	return nil
}

// Restore kills the node and puts the copy in place of its directory.
func (c *OldCopy) Restore() error {
	hadDiskFaults := c.node.HasDiskFaults()
	if err := errors.Join(c.node.Wipe(), os.Rename(c.path, c.node.DataDir)); err != nil || !hadDiskFaults {
		return err
	}
	return c.node.disk().SyncAll()
}

// Discard deletes the copy, unless it has been restored.
func (c *OldCopy) Discard() { _ = os.RemoveAll(c.path) }
