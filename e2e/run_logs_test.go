//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func TestLogsGoWhereTorchrunPutsThem(t *testing.T) {
	u, _ := loneUser(t)
	dir := t.TempDir()
	task := u.run("run", "--standalone", "--procs-per-task=2", "--log-dir", dir, "--tee=0:1", "--redirects=3", "--", "sh", "-c", "echo out$RANK; echo err$RANK >&2")
	equal(t, task.ok(), "[default0]:out0\n")
	equal(t, strings.Contains(task.stderr.String(), "err1"), false)
	files, _ := filepath.Glob(dir + "/standalone_*/attempt_0/[01]/std*.log")
	var all []byte
	for _, file := range files {
		content, _ := os.ReadFile(file)
		all = append(all, content...)
	}
	equal(t, string(all), "err0\nout0\nerr1\nout1\n")
}

// launchInto starts a task whose output all goes into a pipe.
func (j *launchedJob) launchInto(name, script string) (*exec.Cmd, *os.File) {
	t := j.u.t
	t.Helper()
	binary, _ := scratch.Binary() // which the user has run already
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	cmd := exec.CommandContext(t.Context(), binary, slices.Concat(j.flags, []string{"--task", name, "--", "sh", "-c", script})...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), j.u.env...), writer, writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), cmd.Wait() })
	return cmd, reader
}

func TestALateReaderGetsEveryLine(t *testing.T) {
	j := newUser(t).launchedJob("--size=1")
	_, reader := j.launchInto("a", "yes out | head -100000; yes err | head -100000 >&2")
	until(t, "the job to succeed", func() bool { return j.task("a").State == "left" })
	all, _ := io.ReadAll(reader)
	equal(t, fmt.Sprint(strings.Count(string(all), "out\n"), strings.Count(string(all), "err\n")), "100000 100000")
}

func TestAReaderThatIsStuckOrGoneControlsNothing(t *testing.T) {
	j := newUser(t).launchedJob("--size=3", "--max-restarts=1")
	const flooding = `yes | head -200000 && touch "$DIR/$DFNODE_TASK"; [ $TORCHELASTIC_RESTART_COUNT = 1 ] || yes >&2`
	j.launchInto("stuck", flooding)
	gone, reader := j.launchInto("gone", flooding)
	_ = reader.Close()
	j.launch("peer", `until [ -e "$DIR/stuck" -a -e "$DIR/gone" ]; do sleep 0.05; done; [ $TORCHELASTIC_RESTART_COUNT = 1 ]`).ok()
	equal(t, gone.Wait(), nil)
}
