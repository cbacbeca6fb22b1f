//go:build unix

package e2e

import (
	"fmt"
	"runtime"
	"testing"
)

func TestLocalRanksCountTheProcessesThatSeeTheSameDevices(t *testing.T) {
	j := newUser(t).launchedJob("--size=3")
	user, tasks := j.u, []*command{}
	for i, visible := range []string{"0,1", "2", "0, 1"} {
		j.u = user.with("CUDA_VISIBLE_DEVICES=" + visible)
		tasks = append(tasks, j.launch(fmt.Sprint(i), `printf "$LOCAL_RANK/$LOCAL_WORLD_SIZE/$JAX_LOCAL_DEVICE_IDS "`, fmt.Sprint("--rank=", i)))
	}
	equal(t, tasks[0].ok()+tasks[1].ok()+tasks[2].ok(), "0/2/0 0/1/ 1/2/1 ")
}

func TestProcessesAreCountedAsTorchrunCountsThem(t *testing.T) {
	u, _ := loneUser(t)
	gpus, none := u.with("CUDA_VISIBLE_DEVICES=4,5,6"), u.with("CUDA_VISIBLE_DEVICES=")
	equal(t, gpus.run("run", "--standalone", "--procs-per-task=gpu", "echo").ok(), "\n\n\n")
	equal(t, gpus.run("run", "--standalone", "--procs-per-task=auto", "echo").ok(), "\n\n\n")
	equal(t, len(none.run("run", "--standalone", "--procs-per-task=auto", "echo").ok()), runtime.NumCPU())
	none.json("run", "--standalone", "--procs-per-task=gpu", "echo").fails(2, "INVALID_ARGUMENT", "no GPU")
}

func TestALoneJAXProcessUnderSlurmGetsEveryGPU(t *testing.T) {
	u := newUser(t).with("SLURM_PROCID=0", "SLURM_NTASKS=1", "CUDA_VISIBLE_DEVICES=4,5,6")
	equal(t, u.launchedJob().launch("a", "echo $JAX_LOCAL_DEVICE_IDS").ok(), "0,1,2\n")
}

func TestTheElementsOfASlurmArrayMakeOneJob(t *testing.T) {
	u := newUser(t)
	for _, array := range []string{"20", ""} {
		j := u.launchedJob("--size=1:3", "--last-call=10m")
		user, tasks := j.u, []*command{}
		for i := range 3 {
			j.u = user.with("SLURM_ARRAY_JOB_ID="+array, fmt.Sprint("SLURM_JOB_ID=", 20+i), "SLURM_STEP_ID=0", "SLURM_NTASKS=1", "SLURM_PROCID=0")
			tasks = append(tasks, j.launch(fmt.Sprint(i), "printf $WORLD_SIZE"))
		}
		equal(t, tasks[0].ok()+tasks[1].ok()+tasks[2].ok(), "333")
		equal(t, j.u.run(append(j.flags, "--", "sh", "-c", "printf $WORLD_SIZE")...).ok(), "") // its run is over
	}
}
