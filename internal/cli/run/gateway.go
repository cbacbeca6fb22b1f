package run

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/gateway/tcpstore"
	"github.com/dfnode/dfnode/internal/launch/gateway/xla"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	defaultDrainGrace = 30 * time.Second
	drainPoll         = 50 * time.Millisecond
)

type gatewayFlags struct {
	xla.Config
	torchAddress, jaxAddress string
	drainGrace               time.Duration
	insecure                 bool
}

// GatewayCommand returns dfnode gateway.
func GatewayCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway --job JOB [--tcpstore HOST:PORT] [--xla HOST:PORT --size N]",
		Short: "Serve stock PyTorch or JAX for another launcher",
		Long: `Serve PyTorch's TCPStore or JAX's coordination service from the cluster, until stopped.
Run one on each host, with the same flags. 'dfnode run' has both built in.

While the cluster elects a leader, calls stall and none is lost. On SIGTERM or SIGINT, JAX's
processes are told of a preemption, and have --drain-grace to finish.`,
		Example: `  dfnode gateway --job llm --tcpstore 127.0.0.1:29400
  dfnode gateway --job llm --xla 127.0.0.1:29500 --size 16`,
		Args: core.Arguments(0, 0),
	}
	f := &gatewayFlags{drainGrace: defaultDrainGrace}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Job, "job", "", "the job's `name`")
	core.ShareEnv(flags, "job")
	flags.StringVar(&f.torchAddress, "tcpstore", "", "`HOST:PORT` to serve PyTorch on; port 0 takes a free one")
	flags.StringVar(&f.jaxAddress, "xla", "", "`HOST:PORT` to serve JAX on; port 0 takes a free one")
	flags.IntVar(&f.Size, "size", 0, "how many JAX processes the job has, on all hosts")
	declareHeartbeatTimeout(flags, &f.HeartbeatTimeout)
	flags.BoolVar(&f.Recoverable, "recoverable", false, "let the other JAX processes go on when one dies")
	flags.Var((*core.Duration)(&f.drainGrace), "drain-grace", "time that JAX processes have once the gateway is told to stop")
	flags.BoolVar(&f.insecure, "insecure", false, "allow addresses other than loopback, though neither protocol has authentication")
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, _ []string) error {
		if err := f.check(); err != nil {
			return err
		}
		f.Client, f.Logger = s.Client, a.Logger()
		return runGateway(ctx, a, f)
	})
}

func declareHeartbeatTimeout(flags *pflag.FlagSet, timeout *time.Duration) {
	*timeout = xla.DefaultHeartbeatTimeout
	flags.Var((*core.Duration)(timeout), "heartbeat-timeout", "how long a JAX process may be silent: its heartbeat_timeout_seconds")
}

func checkHeartbeatTimeout(timeout time.Duration) error {
	if timeout < time.Second {
		return fault.Invalid.Errorf("--heartbeat-timeout must be at least 1s, not %v", timeout)
	}
	return nil
}

func (f *gatewayFlags) check() error {
	switch {
	case f.Job == "":
		return fault.Invalid.Errorf("--job is required")
	case f.torchAddress == "" && f.jaxAddress == "":
		return fault.Invalid.Errorf("there is nothing to serve: give --tcpstore, --xla or both")
	case f.jaxAddress != "" && f.Size < 1:
		return fault.Invalid.Errorf("--xla needs --size, the number of JAX processes")
	}
	for _, address := range []string{f.torchAddress, f.jaxAddress} {
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			return fault.Invalid.Errorf("%.300q is not HOST:PORT", address)
		}
		if !f.insecure && core.Exposed(address) {
			return fault.Invalid.Errorf("%q is not a loopback address, and whoever reaches it could change the job's keys "+
				"and run code in torchrun's agents; add --insecure if the network is private", address)
		}
	}
	return cmp.Or(wire.CheckName("job", f.Job), checkHeartbeatTimeout(f.HeartbeatTimeout))
}

func runGateway(ctx context.Context, a *core.App, f *gatewayFlags) error {
	defer memory.Govern(math.MaxInt64)() // its heap is small, and would be collected at every few rounds
	serving := map[string]string{"job": f.Job}
	text := "serving job " + core.Label(f.Job)
	listen := func(name, protocol, address string) (net.Listener, error) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", name, err)
		}
		serving[name] = listener.Addr().String()
		text += fmt.Sprintf(", %s on %s", protocol, listener.Addr())
		return listener, nil
	}
	if f.torchAddress != "" {
		listener, err := listen("tcpstore", "PyTorch", f.torchAddress)
		if err != nil {
			return err
		}
		server := tcpstore.New(f.Client, f.Job, 0, f.Logger)
		defer server.Close()
		server.Serve(listener, nil)
	}
	if f.jaxAddress != "" {
		listener, err := listen("xla", "JAX", f.jaxAddress)
		if err != nil {
			return err
		}
		f.Draining = ctx.Done()
		server := xla.Serve(listener, f.Config)
		defer server.Close()
		defer drainJAX(server, f.drainGrace, f.Logger)
	}
	a.Out.Result(serving, "%s", text)
	if err := a.Out.Flush(); err != nil {
		return err
	}
	// A heartbeat for no real task changes nothing, but takes the right to write the job. So a refusal, or a
	// cluster out of reach, is reported before any client waits for it.
	for _, err := range f.Client.Heartbeats(ctx, f.Client.Job(f.Job).Task("", 0)) {
		if fault.Unauthenticated.Has(err) || fault.Denied.Has(err) {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

func drainJAX(server *xla.Server, grace time.Duration, logger *slog.Logger) {
	if server.Busy() {
		logger.Warn("draining", "grace", grace)
	}
	for deadline := time.Now().Add(grace); server.Busy() && time.Now().Before(deadline); {
		time.Sleep(drainPoll)
	}
}
