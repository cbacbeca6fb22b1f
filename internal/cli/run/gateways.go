package run

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/worker"
)

func (f *runFlags) declareGateways(cmd *cobra.Command) {
	flags, g := cmd.Flags(), &f.gateways
	flags.BoolVar(&f.Worker.Spec.Recoverable, "recoverable", false, "let the other processes go on when one fails, and restart nothing")
	declareHeartbeatTimeout(flags, &g.HeartbeatTimeout)
	flags.BoolVar(&g.Disabled, "no-gateway", false, "leave PyTorch and JAX to rank 0, whose address MASTER_ADDR then is")
	flags.Var((*core.Duration)(&g.HangTimeout), "hang-timeout", "fail the command once --progress-file, or else a wait at the gateway, has stalled this long")
	flags.StringVar(&g.ProgressFile, "progress-file", "", "a `file` that the command changes while it makes progress")
}

func (f *runFlags) addGateways() error {
	g := &f.gateways
	switch {
	case g.ProgressFile != "" && g.HangTimeout == 0:
		return fault.Invalid.Errorf("--progress-file has no effect without --hang-timeout")
	case g.Disabled && g.ProgressFile == "" && g.HangTimeout != 0:
		return fault.Invalid.Errorf("with --no-gateway, --hang-timeout needs --progress-file")
	}
	g.Processes, g.Recoverable, g.Logger = f.Worker.Task.Processes, f.Worker.Spec.Recoverable, f.Logger
	f.Services = append(f.Services, func(_ context.Context, generation *worker.Generation) (launcher.Running, error) {
		return g.Start(f.Client, generation) // by now that of --standalone
	})
	return checkHeartbeatTimeout(g.HeartbeatTimeout)
}
