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

// send signals the command's group, since nothing here says what is a shell.
func send(group int, signal syscall.Signal) { _ = syscall.Kill(-group, signal) } // it may be empty

func leftBehind(group int) []int { return []int{group} }

func children() map[int][]int { return nil }

func isShell(int) bool { return false }

func catches(int, syscall.Signal) bool { return false }

func readsOtherPipe(int) bool { return false }

// Stopped is known only on Linux.
func Stopped(int) bool { return false }
