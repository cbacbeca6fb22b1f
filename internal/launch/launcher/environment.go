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
		"ROLE_RANK=" + number(p.RoleRank),
		"ROLE_WORLD_SIZE=" + number(a.Role.Processes),
		"MASTER_ADDR=" + a.rootHost,
		"MASTER_PORT=" + a.rootPort,
		"TORCHELASTIC_RESTART_COUNT=" + number(a.status.Restarts),
		"TORCHELASTIC_MAX_RESTARTS=" + number(a.status.MaxRestarts),
		"TORCHELASTIC_USE_AGENT_STORE=False",
		"TORCHELASTIC_ERROR_FILE=" + a.errorFile(p),

		"DFNODE_TASK=" + a.task.Name(),
		"DFNODE_GENERATION=" + strconv.FormatUint(a.Generation.Generation, 10),
		"DFNODE_ROOT_HOST=" + a.rootHost,
		"DFNODE_ROOT_PORT=" + a.rootPort,
		"DFNODE_DRAIN_FILE=" + a.drainFile(),
	}
	env = append(env, a.lastingEnvironment(p.LocalSize > 1)...)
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

// lastingEnvironment is the part that is the same in each generation, for a process that shares its host or not.
func (l *launcher) lastingEnvironment(shares bool) []string {
	env := []string{
		"ROLE_NAME=" + l.roleName(),
		"TORCHELASTIC_RUN_ID=" + l.Worker.Job,
		"TORCHELASTIC_SIGNALS_TO_HANDLE=SIGTERM,SIGINT,SIGHUP,SIGQUIT",
		"DFNODE_ENDPOINTS=" + strings.Join(l.Endpoints, ","),
		"DFNODE_JOB=" + l.Worker.Job,
	}
	// Only paths, never secrets. An empty one hides what the launcher inherited and did not use.
	paths := trust.Paths(l.Client.Credentials())
	for variable, path := range paths.Variables() {
		if *path != "" || os.Getenv(variable) != "" {
			env = append(env, variable+"="+*path)
		}
	}
	if l.InProcess { // whose survivors NCCL's watchdog must not end
		env = append(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING=0")
	} else {
		env = withDefault(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
	}
	env = withDefault(env, "PYTHONUNBUFFERED", "1") // torchrun passes -u
	if shares {
		env = withDefault(env, "OMP_NUM_THREADS", "1")
	}
	return env
}

func (l *launcher) roleName() string { return cmp.Or(l.Worker.Task.Role, "default") }

func withDefault(env []string, name, value string) []string {
	if _, set := os.LookupEnv(name); set {
		return env
	}
	return append(env, name+"="+value)
}
