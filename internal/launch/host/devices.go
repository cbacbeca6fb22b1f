// Package host knows this machine: its accelerators, addresses, ports and temporary files.
package host

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// listPatience bounds the wait for nvidia-smi, which hangs on some faults.
const listPatience = 20 * time.Second

// visibilityVariables narrow the accelerators that a process sees. The first that is set lists them.
var visibilityVariables = []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}

// nvidiaGPUs names those that this container or cgroup may use.
var nvidiaGPUs = sync.OnceValue(func() (gpus []string) {
	ctx, cancel := context.WithTimeout(context.Background(), listPatience)
	defer cancel()
	list := exec.CommandContext(ctx, "nvidia-smi", "--list-gpus")
	list.WaitDelay = time.Second
	listed, _ := list.Output() // most hosts have none
	for line := range strings.Lines(string(listed)) {
		if strings.HasPrefix(line, "GPU ") {
			gpus = append(gpus, line)
		}
	}
	return gpus
})

// GPUs counts those that a command would see.
func GPUs() (count int) {
	for _, variable := range visibilityVariables {
		if list, set := os.LookupEnv(variable); set {
			for item := range strings.SplitSeq(list, ",") {
				if item = strings.TrimSpace(item); item == "" || item[0] == '-' || item == "NoDevFiles" { // which ends the list
					break
				}
				count++
			}
			return count
		}
	}
	return len(nvidiaGPUs())
}

// VisibleDevices is the same for two tasks of a host only if they number the same accelerators alike.
func VisibleDevices() string {
	parts := append([]string{os.Getenv("NVIDIA_VISIBLE_DEVICES")}, nvidiaGPUs()...)
	for _, variable := range visibilityVariables {
		if list, set := os.LookupEnv(variable); set {
			parts = append(parts, variable+"="+strings.ReplaceAll(list, " ", ""))
		}
	}
	return strings.Join(parts, ";")
}
