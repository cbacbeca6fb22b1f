package scratch

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dfnode/dfnode/internal/localcluster"
)

// ReleaseCommit is the release that a cluster must be able to upgrade from. It knows format level 1.
const ReleaseCommit = "67ce1628862f19df509ee6cb3090ae71e1b348cb"

// BuildRelease builds dfnode as of ReleaseCommit, and returns its path. It needs git, and the
// working directory to be in a clone that has the commit.
func BuildRelease(tags string) (string, error) {
	root, err := sourceRoot()
	if err != nil {
		return "", err
	}
	dir, unlock, err := lockCache(ReleaseCommit)
	if err != nil {
		return "", err
	}
	defer unlock()
	source := filepath.Join(dir, "source")
	if _, err := os.Stat(source); err != nil {
		if err := exportRelease(root, source); err != nil {
			return "", err
		}
	}
	return compile(source, "./cmd/dfnode", tags, dir)
}

// exportRelease makes the directory whole or not at all.
func exportRelease(root, to string) error {
	var complaint bytes.Buffer
	cmd := exec.Command("git", "archive", "--format=zip", "-0", ReleaseCommit)
	cmd.Dir, cmd.Stderr = root, &complaint
	zipped, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("building the release %.7s needs git and a clone with that commit (git fetch --unshallow): %w: %s",
			ReleaseCommit, err, bytes.TrimSpace(complaint.Bytes()))
	}
	files, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return err
	}
	partial := to + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.CopyFS(partial, files)); err != nil {
		return err
	}
	return os.Rename(partial, to)
}

// ForTestWith is ForTest with another binary, such as that of [BuildRelease].
func ForTestWith(t testing.TB, binary string, nodes int, args ...string) *Cluster {
	t.Helper()
	return forTest(t, localcluster.Config{Binary: binary, Nodes: nodes, Args: args})
}
