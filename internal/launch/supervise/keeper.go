package supervise

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"sync"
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

// Keep returns at once, unless [Start] made this process as a keeper. Then it never does. In a process
// of [RunIfKilled] it returns when that is to run.
func Keep() {
	if os.Args[0] == reporterName {
		awaitCallersEnd()
	}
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
	k := &keeper{command: pid, asked: map[int]bool{}}
	go k.obey(os.NewFile(ordersFD, "orders"))
	k.reap(reports)
	awaitUnadopted(pid)
}

type keeper struct {
	command int

	mu    sync.Mutex
	ended bool
	// asked holds the processes that a signal to end has been meant for.
	asked map[int]bool
}

// reap returns when no child is left. Once the command has ended, it asks each orphan to stop.
func (k *keeper) reap(reports *json.Encoder) {
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		k.mu.Lock()
		if reaped == k.command && !k.ended {
			k.ended = true
			_ = reports.Encode(statusOf(status))
		}
		if k.ended {
			k.ask(k.unasked(adopted()), syscall.SIGTERM)
		}
		k.mu.Unlock()
	}
}

func (k *keeper) unasked(pids []int) []int {
	return slices.DeleteFunc(pids, func(pid int) bool { return k.asked[pid] })
}

func (k *keeper) ask(roots []int, signal syscall.Signal) {
	for _, pid := range relay(roots, signal) {
		// A shell's background jobs ignore SIGINT and SIGQUIT, so they are yet to be asked.
		k.asked[pid] = k.asked[pid] || signal == syscall.SIGTERM || catches(pid, signal) && signal != syscall.SIGUSR1 && signal != syscall.SIGUSR2
	}
}

func (k *keeper) pass(signal syscall.Signal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case !k.ended:
		k.ask([]int{k.command}, signal)
	case signal == syscall.SIGTERM: // which every orphan gets once
		k.ask(k.unasked(leftBehind(k.command)), signal)
	default:
		k.ask(leftBehind(k.command), signal)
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
func (k *keeper) obey(orders *os.File) {
	order := make([]byte, 1)
	for {
		if _, err := orders.Read(order); err != nil {
			break
		}
		k.pass(syscall.Signal(order[0]))
	}
	_ = syscall.Kill(-k.command, syscall.SIGKILL)
	for {
		for _, pid := range adopted() { // their children are adopted in turn
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(sweepInterval)
	}
}
