package supervise

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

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
