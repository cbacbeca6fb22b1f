package run

import (
	"cmp"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const maxProcsPerTask = 1024

// sizeRange is a flag such as 4 or 2:8.
type sizeRange struct{ least, most int }

func (r *sizeRange) Set(text string) error {
	first, second, isRange := strings.Cut(text, ":")
	if !isRange {
		second = first
	}
	least, leastErr := strconv.Atoi(first)
	most, mostErr := strconv.Atoi(second)
	if leastErr != nil || mostErr != nil || least < 1 || most < least {
		return errors.New("want N or MIN:MAX, with 1 <= MIN <= MAX")
	}
	*r = sizeRange{least, most}
	return nil
}

func (r *sizeRange) String() string {
	if r.least == r.most {
		return strconv.Itoa(r.least)
	}
	return strconv.Itoa(r.least) + ":" + strconv.Itoa(r.most)
}

func (*sizeRange) Type() string { return "size" }

// countProcesses reads --procs-per-task, whose words are those of torchrun.
func countProcesses(text string) (count int, err error) {
	switch word := strings.ToLower(text); word {
	case "gpu", "auto":
		if count = host.GPUs(); count == 0 && word == "gpu" {
			return 0, fault.Invalid.Errorf("--procs-per-task is gpu, but no GPU is visible")
		}
		return cmp.Or(count, runtime.NumCPU()), nil
	case "cpu":
		return runtime.NumCPU(), nil
	}
	if count, err = strconv.Atoi(text); err != nil || count < 1 || count > maxProcsPerTask {
		return 0, fault.Invalid.Errorf("--procs-per-task must be gpu, cpu, auto or from 1 to %d, not %.40q", maxProcsPerTask, text)
	}
	return count, nil
}
