package supervise

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

const (
	// keeperName is the first argument of a keeper, and so what ps shows.
	keeperName = "dfnode-keeper"
	// The descriptors on which a keeper gets the signals to send, and reports.
	ordersFD, reportsFD = 3, 4
	sweepInterval       = 20 * time.Millisecond
)

// Keep returns at once, unless [Start] made this process as a keeper. Then it never does.
func Keep() {
	if len(os.Args) > 1 && os.Args[0] == keeperName {
		keep(os.Args[1:])
		os.Exit(0)
	}
}

func keep(args []string) {
	runtime.LockOSThread() // Linux ties the command's life to the thread that started it
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(reportsFD)
	reports := json.NewEncoder(os.NewFile(reportsFD, "reports"))
	// Schedulers signal every process of a job. Ignoring, unlike catching, would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)

	pid, err := startCommand(args)
	if err != nil {
		_ = reports.Encode(started{Error: err.Error()})
		return
	}
	_ = reports.Encode(started{PID: pid}) // if nobody reads it, the orders end too
	go obey(os.NewFile(ordersFD, "orders"), pid)
	reap(pid, reports)
	awaitUnadopted(pid)
}

// reap returns when no child is left. Once the command has ended, it asks those to stop that left its
// group, and so missed its signals.
func reap(command int, reports *json.Encoder) {
	var asked map[int]bool // nil while the command runs
	for {
		var status syscall.WaitStatus
		switch reaped, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.ECHILD):
			return
		case reaped == command && asked == nil:
			_ = reports.Encode(statusOf(status))
			asked = map[int]bool{}
		case asked == nil:
			continue
		}
		for _, pid := range adopted() {
			if group, _ := syscall.Getpgid(pid); group != command && !asked[pid] {
				asked[pid] = true
				_ = syscall.Kill(pid, syscall.SIGTERM)
			}
		}
	}
}

func startCommand(args []string) (pid int, err error) {
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, commandAttributes()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// obey passes on signals until the orders end, and then kills until the keeper has nothing to keep.
func obey(orders *os.File, group int) {
	order := make([]byte, 1)
	for {
		if _, err := orders.Read(order); err != nil {
			break
		}
		_ = syscall.Kill(-group, syscall.Signal(order[0])) // the group may be empty by now
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		for _, pid := range adopted() { // their children are adopted in turn
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(sweepInterval)
	}
}
