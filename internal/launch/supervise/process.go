// Package supervise runs a command so that nothing it starts outlives the caller.
//
// A keeper stands between the two: this same binary, in a session of its own. It holds one end of a
// pipe, which closes however the caller ends, and then it kills everything below it. On Linux it
// adopts the orphans, so even a daemon is found; elsewhere it reaches the command's process group.
package supervise

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// outputPatience bounds the wait for output once the keeper has ended, in case something that
// escaped it still holds a pipe.
const outputPatience = 2 * time.Second

// Command is what to run.
type Command struct {
	Args           []string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Status is how a command ended.
type Status struct {
	Code   int            `json:"code"` // as a shell gives it: 128 plus the signal, if there is one
	Signal syscall.Signal `json:"signal"`
}

func statusOf(status syscall.WaitStatus) Status {
	if status.Signaled() {
		return Status{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Status{Code: status.ExitStatus()}
}

func (s Status) String() string {
	if s.Signal != 0 {
		return fmt.Sprintf("signal %d (%v)", int(s.Signal), s.Signal)
	}
	return fmt.Sprintf("exit status %d", s.Code)
}

// started is the keeper's first report. Its second is the Status.
type started struct {
	PID   int    `json:"pid"`
	Error string `json:"error"`
}

// Process is a running command with all that it has started.
type Process struct {
	// PID is that of the command itself.
	PID int

	keeper       int
	control      *os.File
	exited, gone chan struct{}
	status       Status
}

// Start runs a command. The program must call [Keep] first thing in main.
func Start(command Command) (*Process, error) {
	keeper, control, reports, err := startKeeper(command)
	if err != nil {
		return nil, fmt.Errorf("starting the keeper of %s: %w", command.Args[0], err)
	}
	decoder := json.NewDecoder(reports)
	var first started
	if err := decoder.Decode(&first); err != nil || first.Error != "" {
		_, _ = control.Close(), reports.Close()
		if ended := keeper.Wait(); first.Error == "" {
			first.Error = fmt.Sprintf("its keeper ended: %v", ended)
		}
		return nil, fmt.Errorf("cannot run %s: %s", command.Args[0], first.Error)
	}
	p := &Process{PID: first.PID, keeper: keeper.Process.Pid, control: control, exited: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		defer close(p.gone)
		p.follow(decoder)
		_ = keeper.Wait() // the command's status is the one that counts
		_, _ = control.Close(), reports.Close()
	}()
	return p, nil
}

func startKeeper(command Command) (keeper *exec.Cmd, control, reports *os.File, err error) {
	self, err := executable()
	if err != nil {
		return nil, nil, nil, err
	}
	orders, control, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer orders.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, control.Close())
	}
	defer reporter.Close()
	keeper = &exec.Cmd{
		Path: self, Args: slices.Concat([]string{keeperName}, command.Args), Env: command.Env,
		Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr, ExtraFiles: []*os.File{orders, reporter},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, WaitDelay: outputPatience,
	}
	if err := keeper.Start(); err != nil {
		return nil, nil, nil, errors.Join(err, control.Close(), reports.Close())
	}
	return keeper, control, reports, nil
}

func (p *Process) follow(reports *json.Decoder) {
	defer close(p.exited)
	if reports.Decode(&p.status) != nil { // the keeper was killed
		_ = syscall.Kill(-p.PID, syscall.SIGKILL)
		p.status = Status{Code: 128 + int(syscall.SIGKILL), Signal: syscall.SIGKILL}
	}
}

// Signal sends a signal to the command and through shells, down to the first process that is not one.
// Off Linux it goes to the command's process group.
func (p *Process) Signal(signal syscall.Signal) {
	_, _ = p.control.Write([]byte{byte(signal)}) // fails only if all is over
}

// Kill ends the command and all that it started. It does not wait.
func (p *Process) Kill() { _ = p.control.Close() }

// Exited is closed when the command itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Gone is closed when all that it started has ended too, and its output is written.
func (p *Process) Gone() <-chan struct{} { return p.gone }

// Status waits for the command to end.
func (p *Process) Status() Status {
	<-p.exited
	return p.status
}
