package supervise

import (
	"slices"
	"syscall"
)

// throughShells returns the processes and, below each that is a shell, its children.
func throughShells(roots []int) (reached []int) {
	var tree map[int][]int // read once a shell is met
	for reached = slices.Clone(roots); len(roots) > 0; roots = roots[1:] {
		if isShell(roots[0]) {
			if tree == nil {
				tree = children()
			}
			reached, roots = append(reached, tree[roots[0]]...), append(slices.Clip(roots), tree[roots[0]]...)
		}
	}
	return reached
}

// spared reports whether a signal that another process is going to act on should pass this one by. A
// filter of its output must outlast it, and so must a shell unless the signal says to end.
func spared(pid int, signal syscall.Signal) bool {
	endsNothing := signal == syscall.SIGUSR1 || signal == syscall.SIGUSR2
	return !catches(pid, signal) && (endsNothing || readsOtherPipe(pid))
}

// relay sends a signal to some processes and through shells, and returns those that it has considered.
func relay(roots []int, signal syscall.Signal) []int {
	reached := throughShells(roots)
	caught := slices.ContainsFunc(reached, func(pid int) bool { return catches(pid, signal) })
	targets := slices.DeleteFunc(slices.Clone(reached), func(pid int) bool { return caught && spared(pid, signal) })
	for _, pid := range targets {
		send(pid, signal)
	}
	return reached
}

// Offer sends a signal to those that [Process.Signal] would reach and that catch it, and reports whether
// there were any. Only Linux says which do.
func (p *Process) Offer(signal syscall.Signal) (caught bool) {
	select {
	case <-p.exited:
		return false
	default:
	}
	for _, pid := range throughShells([]int{p.PID}) {
		if catches(pid, signal) {
			caught = true
			send(pid, signal)
		}
	}
	return caught
}

// Descendants returns the command and all that it has started. Only Linux lists more than the command.
func Descendants(processes ...*Process) map[int]*Process {
	tree, owners := children(), map[int]*Process{}
	for _, p := range processes {
		owners[p.PID] = p
		for line := slices.Clone(tree[p.keeper]); len(line) > 0; line = append(line[1:], tree[line[0]]...) {
			owners[line[0]] = p
		}
	}
	return owners
}
