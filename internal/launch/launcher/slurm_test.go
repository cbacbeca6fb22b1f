package launcher

import (
	"fmt"
	"net/url"
	"testing"
)

func TestReadSlurm(t *testing.T) {
	for variables, want := range map[string]string{
		"":                              "<nil> false",
		"SLURM_NTASKS=4&SLURM_JOB_ID=7": "<nil> false", // the shell of salloc
		"SLURM_NTASKS=4&SLURM_PROCID=4": "<nil> true",
		"SLURM_NTASKS=x&SLURM_PROCID=0": "<nil> true",
		"SLURM_NTASKS=4&SLURM_PROCID=3&SLURM_JOB_ID=7&SLURM_STEP_ID=1":                              "&{slurm-7.1 4 3} false",
		"SLURM_NTASKS=4&SLURM_STEP_NUM_TASKS=2&SLURM_PROCID=1&SLURM_JOB_ID=7&SLURM_RESTART_COUNT=2": "&{slurm-7.batch-2 2 1} false",
	} {
		env, _ := url.ParseQuery(variables)
		if step, err := ReadSlurm(env.Get); fmt.Sprint(step, err != nil) != want {
			t.Errorf("%s: got %v and %v, want %s", variables, step, err, want)
		}
	}
}
