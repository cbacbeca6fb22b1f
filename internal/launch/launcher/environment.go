package launcher

import (
	"cmp"
	"encoding/json"
	"os"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/internal/security/trust"
)

// Process is one copy of the command in a generation.
type Process struct {
	// Index counts the copies of this task.
	Index int
	// Its ranks among the processes of the job, of those on its host that see its devices, and of its role.
	Rank, LocalRank, RoleRank int
	// LocalSize counts those that LocalRank is among.
	LocalSize int
}

// environment returns what is added to the launcher's own. A later entry wins over an earlier one.
func (a *attempt) environment(p Process) []string {
	number, role := strconv.Itoa, cmp.Or(a.Worker.Task.Role, "worker")
	env := []string{
		"RANK=" + number(p.Rank),
		"WORLD_SIZE=" + number(a.World.Processes),
		"LOCAL_RANK=" + number(p.LocalRank),
		"LOCAL_WORLD_SIZE=" + number(p.LocalSize),
		"GROUP_RANK=" + number(a.World.Rank),
		"GROUP_WORLD_SIZE=" + number(a.World.Size),
		"ROLE_NAME=" + a.roleName(),
		"ROLE_RANK=" + number(p.RoleRank),
		"ROLE_WORLD_SIZE=" + number(a.Role.Processes),
		"MASTER_ADDR=" + a.rootHost,
		"MASTER_PORT=" + a.rootPort,
		"TORCHELASTIC_RUN_ID=" + a.Worker.Job,
		"TORCHELASTIC_RESTART_COUNT=" + number(a.status.Restarts),
		"TORCHELASTIC_MAX_RESTARTS=" + number(a.status.MaxRestarts),
		"TORCHELASTIC_USE_AGENT_STORE=False",
		"TORCHELASTIC_SIGNALS_TO_HANDLE=SIGTERM,SIGINT,SIGHUP,SIGQUIT",
		"TORCHELASTIC_ERROR_FILE=" + a.errorFile(p),

		"DFNODE_ENDPOINTS=" + strings.Join(a.Endpoints, ","),
		"DFNODE_JOB=" + a.Worker.Job,
		"DFNODE_TASK=" + a.task.Name(),
		"DFNODE_GENERATION=" + strconv.FormatUint(a.Generation.Generation, 10),
		"DFNODE_ROOT_HOST=" + a.rootHost,
		"DFNODE_ROOT_PORT=" + a.rootPort,
		"DFNODE_DRAIN_FILE=" + a.drainFile(),
	}
	// Only paths, never secrets. An empty one hides what the launcher inherited and did not use.
	paths := trust.Paths(a.Client.Credentials())
	for variable, path := range paths.Variables() {
		if *path != "" || os.Getenv(variable) != "" {
			env = append(env, variable+"="+*path)
		}
	}
	env = withDefault(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
	env = withDefault(env, "PYTHONUNBUFFERED", "1") // torchrun passes -u
	if p.LocalSize > 1 {
		env = withDefault(env, "OMP_NUM_THREADS", "1")
	}
	if a.tfCluster != nil {
		config, _ := json.Marshal(map[string]any{ // only strings and numbers
			"cluster": a.tfCluster, "task": map[string]any{"type": role, "index": p.RoleRank},
		})
		env = append(env, "TF_CONFIG="+string(config))
	}
	for _, service := range a.services {
		env = append(env, service.Env(p)...)
	}
	return env
}

func (a *attempt) roleName() string { return cmp.Or(a.Worker.Task.Role, "default") }

func withDefault(env []string, name, value string) []string {
	if _, set := os.LookupEnv(name); set {
		return env
	}
	return append(env, name+"="+value)
}
