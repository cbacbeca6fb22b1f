package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// build makes the binaries that the workloads need, before any is timed.
func (b *bench) build(ctx context.Context, chosen []workload) (err error) {
	needs := func(system string) bool {
		return slices.ContainsFunc(chosen, func(w workload) bool {
			return slices.ContainsFunc(w.sides, func(s side) bool { return s.system == system })
		})
	}
	if b.root, err = output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/dfnode/dfnode"); err != nil {
		return fmt.Errorf("run this as `go run -C bench .` in dfnode's source tree: %w", err)
	}
	if b.dfnode == "" && needs(dfnodeName) {
		// One path for each tree, so that the go command links again only after a change.
		b.dfnode = filepath.Join(b.cache, fmt.Sprintf("dfnode-%.4x", sha256.Sum256([]byte(b.root))))
		b.logf("building dfnode")
		if err := buildRelease(ctx, b.root, "./cmd/dfnode", b.dfnode); err != nil {
			return err
		}
	} else if needs(dfnodeName) {
		if b.dfnode, err = exec.LookPath(b.dfnode); err != nil {
			return fmt.Errorf("--dfnode: %w", err)
		}
	}
	if needs(etcdName) {
		return b.buildEtcd(ctx)
	}
	return nil
}

func (b *bench) buildEtcd(ctx context.Context) error {
	const server = "go.etcd.io/etcd/server/v3"
	module := filepath.Join(b.root, "bench", "etcdserver")
	version, err := output(ctx, module, "go", "list", "-m", "-f", "{{.Version}}", server)
	if err != nil {
		return err
	}
	b.etcd = filepath.Join(b.cache, "etcd-"+version+"-"+runtime.Version())
	if _, err := os.Stat(b.etcd); err == nil {
		return nil
	}
	b.logf("building etcd %s, once; this takes minutes", version)
	unfinished := fmt.Sprint(b.etcd, ".", os.Getpid())
	if err := buildRelease(ctx, module, server, unfinished); err != nil {
		return err
	}
	return os.Rename(unfinished, b.etcd)
}

// buildRelease overrides any tags or race detector that GOFLAGS asks for.
func buildRelease(ctx context.Context, dir, pkg, binary string) error {
	_, err := output(ctx, dir, "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-tags=", "-race=false", "-o", binary, pkg)
	return err
}

// output runs a command, which dies with this process, and returns what it printed.
func output(ctx context.Context, dir string, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var complaints strings.Builder
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, &complaints, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = 5 * time.Second
	printed, err := cmd.Output()
	if err != nil {
		const shown = 4096
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, complaints.String()[max(complaints.Len()-shown, 0):])
	}
	return strings.TrimSpace(string(printed)), nil
}
