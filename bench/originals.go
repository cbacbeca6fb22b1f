package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/bench/internal/report"
)

// scriptLimit ends a script that hangs.
const scriptLimit = 5 * time.Minute

// coldName is dfnode run without a ready process.
const coldName = "cold-restart"

// originals compares dfnode with coordinators that replicate nothing, through their own Python clients.
func originals(o options) []workload {
	beside := func(system, name, about, unit string, must, aim float64, clients int, script, ourEnv string) workload {
		return workload{
			name: name, about: about, unit: unit, must: must, aim: aim, clients: clients, runs: pick(o, 3, 1),
			sides: []side{{system: dfnodeName}, {system: system}}, setup: setup{scripted: true},
			measure: func(t *trial, ctx context.Context) (report.Sample, error) {
				if t.side.system == "tensorflow" {
					return t.runScript(ctx, script, "tensorflow")
				}
				return t.runScript(ctx, script, ourEnv)
			},
		}
	}
	stages := func(name, about string, backlog int) workload {
		return beside("", name, about, "samples/s", 0, 0, backlog, "stages.py", "torch").on(side{system: dfnodeName})
	}
	recovery := func(name, about, unit string, must, aim float64) workload {
		w := beside(coldName, name, about, unit, must, aim, 1, "recovery.py --variant="+name, "torch")
		if must == 0 {
			return w.on(side{system: dfnodeName})
		}
		return w
	}
	return []workload{
		recovery("recovery", "from a killed host to the next step, in process against a cold restart", "s", 3, 8),
		recovery("restart", "the same for a restart with a ready process", "s", 2, 2),
		recovery("goodput", "the share of time in steps, with a kill every 10 s", "%", 0, 0),
		recovery("commit", "what the agreement adds to a step of 100 ms", "ms", 0, 0),
		beside(etcdName, "python-write", "the median write of one Python thread, against bare gRPC calls to etcd", "ms", 0, 0, 1, "python_client.py --variant=write", "torch"),
		beside(etcdName, "python-read", "the same for a read", "ms", 0, 0, 1, "python_client.py --variant=read", "torch"),
		stages("stages-flow", "samples of 2,000 tokens through two stages, from Python", 1),
		stages("stages-backlog-1x", "the same, with 5,120 samples held before the stages start", 5120),
		stages("stages-backlog-10x", "the same with 51,200", 51200),
		beside("tensorflow", "original-tf-1", "keyed-join from one Python thread, against TensorFlow's Barrier over gRPC", "tuples/s", 0.6, 1, 1, "tf_barrier.py", "torch"),
		beside("tensorflow", "original-tf-8", "the same from 8 threads", "tuples/s", 0.8, 1.5, 8, "tf_barrier.py", "torch"),
		beside("jax", "original-jax", "a barrier of 64 JAX clients, against JAX's coordinator", "ms", 0.6, 1, 64, "jax_barrier.py", "jax"),
		beside("tcpstore", "original-init", "init_process_group of 4 processes under dfnode run, against TCPStore", "ms", 0.7, 1, 4, "torch_init.py", "torch"),
		beside("torchrun", "original-elastic", "from a killed host until the job trains again, against torchrun", "s", 0, 5, 2, "elastic.py", "torch"),
	}
}

// runScript runs one side of a comparison in namespaces of its own. The originals listen on every
// interface, and there they find only loopback; and whatever they start ends with the script.
func (t *trial) runScript(ctx context.Context, script, environment string) (sample report.Sample, err error) {
	prefix, err := output(ctx, "", filepath.Join(t.root, "scripts", "conda-env"), environment)
	if err != nil {
		return sample, err
	}
	dir, err := os.MkdirTemp(t.scratch, "script-")
	if err != nil {
		return sample, err
	}
	defer os.RemoveAll(dir)
	script, variant, _ := strings.Cut(script, " ")
	argv := []string{
		"unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", `ip link set lo up && "$@"; exit $?`, "sh",
		"env", "PYTHONPATH=" + filepath.Join(t.root, "python", "src"), "TMPDIR=" + dir,
		filepath.Join(prefix, "bin", "python"), filepath.Join(t.root, "bench", "originals", script),
		"--clients", strconv.Itoa(t.load.Clients), "--seconds", fmt.Sprint(t.load.Duration.Seconds()),
	}
	switch argv = append(argv, strings.Fields(variant)...); t.side.system {
	case dfnodeName:
		argv = append(argv, "--dfnode", t.dfnode)
	case etcdName:
		argv = append(argv, "--etcd", t.etcd)
	case coldName:
		argv = append(argv, "--dfnode", t.dfnode, "--baseline")
	}
	ctx, cancel := context.WithTimeout(ctx, scriptLimit+t.load.Duration)
	defer cancel()
	printed, err := output(ctx, dir, argv...)
	if err != nil {
		return sample, err
	}
	return sample, json.Unmarshal([]byte(printed), &sample)
}
