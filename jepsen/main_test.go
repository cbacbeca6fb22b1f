//go:build linux

package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

func jepsen(ctx context.Context, args ...string) (output string, exitStatus int) {
	var out bytes.Buffer
	exitStatus = execute(ctx, args, &out, &out)
	return out.String(), exitStatus
}

func TestRunPassesAndItsHistoryCanBeCheckedAgain(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	first, status := jepsen(t.Context(), "--out", out, "--duration", "5s", "--nodes", "3", "--faults", "power-loss-all,cut-replies", "--tls")
	if status != 0 || strings.Contains(first, "faults: 0") {
		t.Fatalf("exit status %d:\n%s", status, first)
	}
	dirs, _ := filepath.Glob(filepath.Join(out, "seed-1-*"))
	if again, status := jepsen(t.Context(), "check", dirs[0]); status != 0 || again != first {
		t.Fatalf("exit status %d:\n%s\nwant:\n%s", status, again, first)
	}

	path := filepath.Join(dirs[0], historyFile)
	saved, _ := os.ReadFile(path)
	if err := os.WriteFile(path, bytes.ReplaceAll(saved, []byte(`"values":["v`), []byte(`"lost":["v`)), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, status := jepsen(t.Context(), "check", dirs[0]); status != 1 || !strings.Contains(output, "FAILED") {
		t.Errorf("a changed history gave exit status %d:\n%s", status, output)
	}
}

// Catching this bug takes the hooks, the simulated disk and the checks together. A snapshot is
// synced, and one just before the cut would leave nothing to lose, so the nodes take none.
func TestPowerLossExposesAMissingSync(t *testing.T) {
	t.Parallel()
	o := options{
		out: t.TempDir(), duration: 4 * time.Second, recovery: 3 * time.Second, nodes: 3, snapshotBytes: 1 << 30,
		bug: string(faulthook.NoSync), workloads: []string{"barrier"}, faults: []string{"power-loss-all"},
	}
	r, err := o.run(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(filepath.Join(r.dir, historyFile))
	if r.Violations() == 0 || !bytes.Contains(saved, []byte("unsynced pages")) {
		t.Errorf("the power was not cut, or nothing was missed: %+v", r.Verdicts)
	}
}

// processesUnder returns the states, such as T for stopped, of the processes whose arguments name a directory.
func processesUnder(dir string) (states string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		if args, _ := os.ReadFile(process + "/cmdline"); bytes.Contains(args, []byte(dir+"/")) {
			stat, _ := os.ReadFile(process + "/stat")
			if _, rest, found := strings.Cut(string(stat), ") "); found {
				states += rest[:1]
			}
		}
	}
	return states
}

func TestInterruptLeavesNoProcess(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	ctx, interrupt := context.WithTimeout(t.Context(), 5*time.Minute)
	defer interrupt()
	paused := make(chan bool)
	go func() {
		for !strings.Contains(processesUnder(out), "T") && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		stillRunning := ctx.Err() == nil
		interrupt()
		paused <- stillRunning
	}()
	output, status := jepsen(ctx, "--out", out, "--duration", "1h", "--nodes", "3", "--faults", "pause-leader", "--workloads", "barrier")
	interrupt()
	if !<-paused || status != 2 || processesUnder(out) != "" {
		t.Errorf("exit status %d, with processes left in the states %q:\n%s", status, processesUnder(out), output)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--faults kill": `no fault "kill"; there are: aimed`,
		"--workloads x": `no workload "x"`,
		"--bug x":       `no bug "x"`,
		"planted x":     `no bug "x"`,
		"--nodes 4":     "3 or 5",
		"--duration 0s": "positive",
		"--seeds 0":     "at least 1",
		"check nowhere": "nowhere",
	} {
		if output, status := jepsen(t.Context(), strings.Fields(args)...); status != 2 || !strings.Contains(output, want) {
			t.Errorf("%s gave exit status %d: %s", args, status, output)
		}
	}
}

func TestEveryBugIsHunted(t *testing.T) {
	for _, bug := range faulthook.Bugs() {
		i := slices.IndexFunc(plantedBugs, func(b plantedBug) bool { return b.name == bug })
		if i < 0 {
			t.Fatalf("%s has no row", bug)
		}
		if _, _, _, err := (options{}).hunting(plantedBugs[i]).plan(1); err != nil {
			t.Errorf("%s: %v", bug, err)
		}
	}
}

func TestJudgesImportNothingOfTheProduct(t *testing.T) {
	listed, err := exec.Command("go", "list", "-deps", "./internal/model", "./internal/check").Output()
	if err != nil || !bytes.Contains(listed, []byte("jepsen/internal/model")) {
		t.Fatalf("go list gave %v: %s", err, listed)
	}
	for _, pkg := range strings.Fields(string(listed)) {
		if strings.Contains(pkg, "/dfnode/") && !strings.Contains(pkg, "/dfnode/jepsen/") {
			t.Errorf("they import %s", pkg)
		}
	}
}
