//go:build !linux

package supervise

import (
	"os"
	"syscall"
	"time"
)

func executable() (string, error) { return os.Executable() }

func adoptOrphans() error { return nil }

func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func adopted() []int { return nil }

// awaitUnadopted waits until a process group is empty.
func awaitUnadopted(group int) {
	for syscall.Kill(-group, 0) == nil {
		time.Sleep(sweepInterval)
	}
}
