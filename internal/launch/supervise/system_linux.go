package supervise

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// shells are the programs that signals go through, to their children.
var shells = []string{"sh", "ash", "bash", "busybox", "csh", "dash", "fish", "ksh", "ksh93", "mksh", "tcsh", "zsh"}

// executable still works when an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() error {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // or top would show "exe"
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// commandAttributes also cover a kill that hits the keeper too.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// adopted lists this process's children.
func adopted() (children []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		// Waiting, without reaping, fails for all but a child.
		if err == nil && unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil {
			children = append(children, pid)
		}
	}
	return children
}

// awaitUnadopted has nothing to wait for, since every orphan is adopted.
func awaitUnadopted(int) {}

func send(pid int, signal syscall.Signal) { _ = syscall.Kill(pid, signal) } // it may be gone

// leftBehind returns those that stand for a command which has ended.
func leftBehind(int) []int { return adopted() }

// children lists every process under its parent.
func children() map[int][]int {
	all, _ := procfs.AllProcs() // without /proc, signals reach only the command
	tree := map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			tree[stat.PPID] = append(tree[stat.PPID], process.PID)
		}
	}
	return tree
}

// isShell goes by the executable, since a script has its own name.
func isShell(pid int) bool {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return slices.Contains(shells, filepath.Base(strings.TrimSuffix(path, " (deleted)")))
}

func catches(pid int, signal syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nSigCgt:")
	var mask uint64
	_, _ = fmt.Sscanf(rest, "%x", &mask) // one that is gone catches nothing
	return mask>>(signal-1)&1 != 0
}

// readsOtherPipe holds for a later stage of a pipeline.
func readsOtherPipe(pid int) bool {
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", pid))
	ours, _ := os.Readlink("/proc/self/fd/0")
	return strings.HasPrefix(theirs, "pipe:") && theirs != ours
}

// Stopped reports whether a signal holds a process. A debugger's hold does not count.
func Stopped(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, _ := process.Stat()
	return stat.State == "T"
}
