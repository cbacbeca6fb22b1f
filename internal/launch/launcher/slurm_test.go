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
		"SLURM_NTASKS=4&SLURM_PROCID=3&SLURM_JOB_ID=7&SLURM_STEP_ID=1":                              "&{slurm-7.1  false 4 3} false",
		"SLURM_NTASKS=4&SLURM_STEP_NUM_TASKS=2&SLURM_PROCID=1&SLURM_JOB_ID=7&SLURM_RESTART_COUNT=2": "&{slurm-7.batch-2  true 2 1} false",
	} {
		env, _ := url.ParseQuery(variables)
		if step, err := ReadSlurm(env.Get); fmt.Sprint(step, err != nil) != want {
			t.Errorf("%s: got %v and %v, want %s", variables, step, err, want)
		}
	}
}

func TestWhatSlurmPrefers(t *testing.T) {
	prefer := func(variables string, least, most int, command ...string) Preferences {
		env, _ := url.ParseQuery(variables + "&SLURM_NTASKS=2&SLURM_PROCID=1&SLURM_JOB_ID=7&SLURM_STEP_ID=0")
		step, err := ReadSlurm(env.Get)
		check(t, err)
		return step.Preferences(least, most, command)
	}
	usual := prefer("", 2, 2)
	if *usual.Rank != 1 || prefer("", 1, 2).Rank != nil || prefer("SLURM_STEP_ID=batch", 2, 2).RunID != "" {
		t.Errorf("it prefers %+v", usual)
	}
	for name, other := range map[string]Preferences{
		"a requeue": prefer("SLURM_RESTART_COUNT=1", 2, 2), "the next step": prefer("SLURM_STEP_ID=1", 2, 2),
		"the next command": prefer("", 2, 2, "evaluate"), "the next element": prefer("SLURM_ARRAY_JOB_ID=7&SLURM_JOB_ID=8", 2, 2),
	} {
		if other.RunID == usual.RunID || other.RunID == "" {
			t.Errorf("%s has the run ID %q", name, other.RunID)
		}
	}
	if element := prefer("SLURM_ARRAY_JOB_ID=7&SLURM_JOB_ID=8", 2, 6); element.Rank != nil || element.RunID != usual.RunID {
		t.Errorf("an element of an array that is one job prefers %+v", element)
	}
}
