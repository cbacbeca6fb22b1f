package gateway

import (
	"cmp"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/launch/launcher"
)

func (g *gateways) Env(p launcher.Process) (env []string) {
	if g.ProgressFile != "" {
		env = append(env, "DFNODE_PROGRESS_FILE="+g.ProgressFile)
	}
	if g.Disabled {
		return env
	}
	address, port, _ := net.SplitHostPort(g.masters[p.Index])
	env = append(env,
		"MASTER_ADDR="+address, "MASTER_PORT="+port, "TORCHELASTIC_USE_AGENT_STORE=True",
		"JAX_COORDINATOR_ADDRESS="+loopback+":"+g.jaxPort,
		"JAX_COORDINATOR_BIND_ADDRESS="+loopback+":0", // for the coordinator that process 0 starts regardless
	)
	if _, set := os.LookupEnv("GLOO_ENABLE_STORE_V2_API"); !set { // or gloo asks for each peer's address in turn
		env = append(env, "GLOO_ENABLE_STORE_V2_API=1")
	}
	if _, set := os.LookupEnv("JAX_LOCAL_DEVICE_IDS"); !set {
		env = append(env, jaxDevices(p)...)
	}
	if os.Getenv("SLURM_PROCID") != "" { // where a bare jax.distributed.initialize() looks
		env = append(env, "SLURM_PROCID="+strconv.Itoa(p.Rank), "SLURM_LOCALID="+strconv.Itoa(p.LocalRank),
			"SLURM_NTASKS="+strconv.Itoa(g.World.Processes))
	}
	if cmp.Or(os.Getenv("grpc_proxy"), os.Getenv("https_proxy"), os.Getenv("http_proxy")) != "" { // or gRPC uses it for loopback too
		exempt := cmp.Or(os.Getenv("no_grpc_proxy"), os.Getenv("no_proxy"))
		env = append(env, "no_grpc_proxy="+strings.TrimPrefix(exempt+","+loopback, ","))
	}
	return env
}

// jaxDevices gives one device to each of several processes, and all to one that is alone.
func jaxDevices(p launcher.Process) []string {
	var devices []string
	if p.LocalSize > 1 {
		devices = append(devices, strconv.Itoa(p.LocalRank))
	} else if os.Getenv("SLURM_PROCID") != "" { // where JAX would take only the device SLURM_LOCALID
		for device := range host.GPUs() {
			devices = append(devices, strconv.Itoa(device))
		}
	}
	if devices == nil {
		return nil
	}
	return []string{"JAX_LOCAL_DEVICE_IDS=" + strings.Join(devices, ",")}
}
