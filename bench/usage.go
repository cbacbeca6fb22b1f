package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/internal/localcluster"
)

func inMiB(bytes uint64) float64 { return report.Round(float64(bytes) / (1 << 20)) }

// cpuTimes are the seconds of CPU used so far.
type cpuTimes struct{ servers, clients, machine float64 }

func readCPU(nodes []*localcluster.Node) (times cpuTimes, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return times, err
	}
	machine, err := proc.Stat()
	all := machine.CPUTotal
	times.machine = all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ + all.Steal
	add := func(sum *float64, pid int) {
		stat, failure := processStat(pid)
		*sum, err = *sum+stat.CPUTime(), errors.Join(err, failure)
	}
	add(&times.clients, os.Getpid())
	for _, node := range nodes {
		add(&times.servers, node.PID())
	}
	return times, err
}

func processStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

func readMemory(node *localcluster.Node) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(node.PID())
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

// frozen reports whether every thread of a node has stopped.
func frozen(node *localcluster.Node) (bool, error) {
	threads, err := procfs.AllThreads(node.PID())
	for _, thread := range threads {
		if stat, err := thread.Stat(); err != nil || stat.State != "T" {
			return false, err
		}
	}
	return true, err
}

// diskUse returns the bytes allocated under a directory whose files may come and go.
func diskUse(dir string) (bytes uint64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += uint64(stat.Blocks) * 512
		}
		return nil
	})
	return bytes
}
