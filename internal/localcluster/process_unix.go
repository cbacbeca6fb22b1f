//go:build unix

package localcluster

import (
	"os"
	"syscall"
)

// ownProcessGroup keeps a terminal's Ctrl-C from the node, so its parent decides how it stops. It also
// makes the kernel wake a paused node whose parent dies.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func freeze(process *os.Process, frozen bool) error {
	if frozen {
		return process.Signal(syscall.SIGSTOP)
	}
	return process.Signal(syscall.SIGCONT)
}
