package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadyNamesEachNodeOrTheCause(t *testing.T) {
	u := newUser(t)
	contains(t, u.json("ready", "--timeout", "2m").column("address"), shared.cluster.Endpoints()...)
	u.json("ready", "--cacert", filepath.Join(t.TempDir(), "ca.crt")).fails(2, "INVALID_ARGUMENT", "ca.crt")
}

func TestReadyFailsWithoutANode(t *testing.T) {
	u, address := loneUser(t)
	u.json("ready", "--timeout", "200ms").fails(6, "UNAVAILABLE", address+" is not ready")
}

func TestCopyBinaryReplacesItself(t *testing.T) {
	u, _ := loneUser(t)
	dir := t.TempDir()
	target := filepath.Join(dir, "dfnode")
	u.run("copy-binary", dir).ok()
	contains(t, u.program(target, "copy-binary", dir).start().ok(), target)
	info, err := os.Stat(target)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, info.Mode().Perm(), 0o755)
	u.run("copy-binary", filepath.Join(dir, "missing")).exits(1)
}
