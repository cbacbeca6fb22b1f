//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// TestReadmeQuickStart runs the commands as they are written, and compares their output. Only the
// environment differs, to use free ports and a temporary GOBIN.
func TestReadmeQuickStart(t *testing.T) {
	u, address := loneUser(t)
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	devLine := regexp.MustCompile(`(?m)^go run \S+ dev\b.*$`).Find(readme)
	installLine := regexp.MustCompile(`(?m)^go install .*$`).Find(readme)
	session := regexp.MustCompile("(?s)```console\n(.*?)```").FindSubmatch(readme)
	if devLine == nil || installLine == nil || session == nil {
		t.Fatal("the README lacks the dev command, the install command or the console session")
	}
	bin := t.TempDir()
	u = u.with("DFNODE_DEV_LISTEN="+address, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+t.TempDir())
	shell := func(line string) *command {
		c := u.program("sh", "-c", line)
		c.Dir, c.SysProcAttr = "..", &syscall.SysProcAttr{Setpgid: true}
		c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) }
		return c.start()
	}

	dev := shell(string(devLine))
	dev.stdout.await(t, "Ctrl-C stops the cluster")
	shell(string(installLine)).ok()
	for _, step := range strings.Split("\n"+string(session[1]), "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		equal(t, strings.TrimSpace(shell(line).ok()), strings.TrimSpace(want))
	}

	// What dev suggests must work too, the kill of the leader included.
	_, advice, _ := strings.Cut(dev.stdout.String(), "terminal:")
	advice, _, _ = strings.Cut(advice, "Ctrl-C")
	contains(t, advice, "kill -9")
	contains(t, shell("set -e"+advice).ok(), `"cat"  [0.5,2.0]`)

	_ = syscall.Kill(-dev.Process.Pid, syscall.SIGINT)
	dev.exitCode()
	if listening(address) {
		t.Error("a node outlived Ctrl-C")
	}
}
