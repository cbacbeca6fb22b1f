package run

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const inProcessHangTimeout = 30 * time.Minute

func (f *runFlags) declareGateways(cmd *cobra.Command) {
	flags, g := cmd.Flags(), &f.gateways
	flags.BoolVar(&f.Worker.Spec.Recoverable, "recoverable", false, "let the other processes go on when one fails, and restart nothing")
	declareHeartbeatTimeout(flags, &g.HeartbeatTimeout)
	flags.BoolVar(&g.Disabled, "no-gateway", false, "leave PyTorch's store and JAX's coordinator to the process of rank 0")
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
	if info, err := os.Stat(filepath.Dir(g.ProgressFile)); err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
		return fault.Invalid.Errorf("--progress-file %q is in no folder that can be read", g.ProgressFile)
	}
	if f.InProcess { // whose collectives have no timeout, since an outage of the cluster may hold them up
		g.HangTimeout = cmp.Or(g.HangTimeout, inProcessHangTimeout)
	}
	// The time that a command hangs for must not pass for healthy running.
	if spec := &f.Worker.Spec; spec.RefillAfter == 0 && 2*g.HangTimeout > time.Hour {
		spec.RefillAfter = 2 * g.HangTimeout
	}
	if g.MasterPort, g.Logger = int(f.masterPort), f.Logger; g.Disabled {
		f.RootPort = g.MasterPort
	}
	f.Services = append(f.Services, g.Start)
	return checkHeartbeatTimeout(g.HeartbeatTimeout)
}
