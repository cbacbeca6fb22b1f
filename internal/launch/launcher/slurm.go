package launcher

import (
	"cmp"
	"strconv"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Slurm is a task's place in a step of a Slurm job.
type Slurm struct {
	// Step names the step, and differs once the job is requeued.
	Step       string
	Size, Rank int
}

// ReadSlurm returns nil unless the variables are those of a task that Slurm started.
func ReadSlurm(getenv func(string) string) (*Slurm, error) {
	size, rank := cmp.Or(getenv("SLURM_STEP_NUM_TASKS"), getenv("SLURM_NTASKS")), getenv("SLURM_PROCID")
	if size == "" || rank == "" {
		return nil, nil
	}
	var s Slurm
	var sizeErr, rankErr error
	s.Size, sizeErr = strconv.Atoi(size)
	s.Rank, rankErr = strconv.Atoi(rank)
	if sizeErr != nil || rankErr != nil || s.Rank < 0 || s.Rank >= s.Size {
		return nil, fault.Invalid.Errorf("SLURM_PROCID is %.40q, which is no rank among the %.40q tasks of the step", rank, size)
	}
	if job := getenv("SLURM_JOB_ID"); job != "" {
		s.Step = "slurm-" + job + "." + cmp.Or(getenv("SLURM_STEP_ID"), "batch")
		if restarts := getenv("SLURM_RESTART_COUNT"); restarts != "" {
			s.Step += "-" + restarts
		}
	}
	return &s, nil
}
