package launcher

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Slurm is a task's place in a step of a Slurm job.
type Slurm struct {
	// Step names the step, and differs once the job is requeued. Array does the same for the steps of all the
	// elements of a job array.
	Step, Array string
	// Batch is set in the script of sbatch itself, which may run one job after another.
	Batch      bool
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
	step := cmp.Or(getenv("SLURM_STEP_ID"), "batch")
	s.Batch = step == "batch"
	if restarts := getenv("SLURM_RESTART_COUNT"); restarts != "" {
		step += "-" + restarts
	}
	for variable, name := range map[string]*string{"SLURM_JOB_ID": &s.Step, "SLURM_ARRAY_JOB_ID": &s.Array} {
		if job := getenv(variable); job != "" {
			*name = "slurm-" + job + "." + step
		}
	}
	return &s, nil
}

// Preferences returns what the step suggests for a task that runs a command in a job of least to most tasks.
func (s *Slurm) Preferences(least, most int, command []string) (p Preferences) {
	run, spansArray := s.Step, s.Array != "" && most > s.Size
	if spansArray {
		run = s.Array
	} else if least == s.Size { // so every task of the step is a member for sure
		p.Rank = &s.Rank
	}
	if run != "" && !s.Batch { // a step may run several commands in turn
		p.RunID = run + "/" + digest(strings.Join(command, "\x00"))[:8]
	}
	return p
}
