// Package node holds the commands that run or repair a node: serve, dev, recover and copy-binary.
package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/logging"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/transport"
)

type serveFlags struct {
	config                                 cluster.Config
	insecure, exitWithStdin, ignoreSIGTERM bool
	logLevel                               slog.Level
	logFormat                              string
}

// ServeCommand returns dfnode serve.
func ServeCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --id ID --data DIR [--listen HOST:PORT] [--join A,B,C] [--expect N]",
		Short: "Run a node",
		Long: `Run a node until SIGTERM or Ctrl-C. Use the same command line for every start, the first included.

The nodes at --join found a cluster once --expect of them have met. With neither flag, the node
is a cluster of one. Raft, gossip and HTTP (/livez, /readyz) use the three ports after --listen.`,
		Example: `  dfnode serve --id n1 --data ./n1
  dfnode serve --id n1 --data /var/lib/dfnode --listen 10.0.0.1:7400 --tls-dir pki/n1 \
      --join 10.0.0.1:7400,10.0.0.2:7400,10.0.0.3:7400 --expect 3`,
		Args: core.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := serveFlags{config: cluster.Config{ElectionTimeout: cluster.DefaultElectionTimeout, SnapshotBytes: cluster.DefaultSnapshotBytes}}
	flags, config := cmd.Flags(), &f.config
	config.AuditInterval = cluster.DefaultAuditInterval
	flags.SortFlags = false
	flags.StringVar(&config.Name, "id", "", "the node's `name`, unique in the cluster")
	flags.StringVar(&config.DataDir, "data", "", "the node's data `directory`")
	flags.StringVar(&config.Listen, "listen", core.DefaultAddress, "`address` for clients")
	flags.StringSliceVar(&config.Join, "join", nil, "client `addresses` of nodes to look for; may include its own")
	flags.IntVar(&config.Expect, "expect", 0, "how many nodes found the cluster")
	flags.StringVar(&config.TLSDir, "tls-dir", "", "the node's `directory` from 'dfnode certs'; it turns on TLS and access rules")
	flags.BoolVar(&f.insecure, "insecure", false, "allow addresses other than loopback without --tls-dir, though nothing is encrypted or authenticated")
	flags.StringVar(&config.Advertise, "advertise", "", "`address` at which others reach --listen, if that differs")
	flags.StringVar(&config.RaftListen, "raft-listen", "", "`address` for Raft (default: the port after --listen)")
	flags.StringVar(&config.RaftAdvertise, "raft-advertise", "", "`address` at which others reach it")
	flags.StringVar(&config.GossipListen, "gossip-listen", "", "`address` for gossip (default: the second port after --listen)")
	flags.StringVar(&config.GossipAdvertise, "gossip-advertise", "", "`address` at which others reach it")
	flags.Var((*core.Duration)(&config.ElectionTimeout), "election-timeout", "how long a follower waits for its leader")
	flags.Var((*core.Duration)(&config.AuditInterval), "audit-interval", "least time between two comparisons of the replicas")
	flags.Var((*core.ByteSize)(&config.SnapshotBytes), "snapshot-bytes", "log between snapshots under bulk traffic, unless the state is larger")
	flags.Var((*core.ByteSize)(&config.MaxMemory), "max-memory", "memory to stay within (default: the container's limit, or the host's memory)")
	flags.IntVar(&config.MaxStreams, "max-streams", 0, "most clients and plain calls at once (default: one for each 256 KiB of --max-memory)")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "`format`: text or json")
	flags.BoolVar(&config.Pprof, "pprof", false, "serve Go's profiles at /debug/pprof/ on the HTTP port")
	flags.VisitAll(func(flag *pflag.Flag) { core.ShareEnv(flags, flag.Name) })
	flags.BoolVar(&f.ignoreSIGTERM, "ignore-sigterm", false, "stop only at SIGINT, to outlast the tasks where a scheduler signals every process at once")
	flags.BoolVar(&f.exitWithStdin, "exit-with-stdin", false, "exit when standard input ends, as a pipe from a parent does when that dies")
	_ = flags.MarkHidden("exit-with-stdin")
	_ = cmd.MarkFlagRequired("id")
	_ = cmd.MarkFlagRequired("data")
	_ = cmd.MarkFlagDirname("data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runNode(cmd.Context(), a, f) }
	return cmd
}

func runNode(ctx context.Context, a *core.App, f serveFlags) error {
	config := f.config
	config.Join, config.Version = core.Trimmed(config.Join), core.Version()
	switch options := (&slog.HandlerOptions{Level: f.logLevel}); f.logFormat {
	case "text":
		config.Logger = slog.New(slog.NewTextHandler(a.Console, options))
	case "json":
		a.Out.JSON = true // so that the error of a node that fails is JSON too
		config.Logger = slog.New(slog.NewJSONHandler(a.Console, options))
	default:
		return fault.Invalid.Errorf("--log-format must be text or json, not %.40q", f.logFormat)
	}
	logging.Adopt(config.Logger)
	for _, address := range []string{config.Listen, config.RaftListen, config.GossipListen} {
		if config.TLSDir == "" && !f.insecure && core.Exposed(address) {
			return fault.Invalid.Errorf("%q is not a loopback address, and whoever reaches it could read and change everything; add --tls-dir, or --insecure if the network is private", address)
		}
	}
	defer outlast(config.Logger, "the node goes on; it reloads its TLS directory by itself", syscall.SIGHUP)()
	if f.ignoreSIGTERM {
		defer outlast(config.Logger, "the node goes on until SIGINT", syscall.SIGTERM)()
	}
	orphaned := make(chan struct{})
	if f.exitWithStdin {
		go func() {
			_, _ = io.Copy(io.Discard, a.Stdin)
			close(orphaned)
		}()
	}
	if !config.Pprof {
		runtime.MemProfileRate = 0 // nobody could ask for the samples
	}
	limit, err := memory.Limit(config.MaxMemory)
	if err != nil {
		return err
	}
	if limit < config.MaxMemory {
		config.Logger.Warn("--max-memory is more than the container or host has, so the node stays within that", "bytes", limit)
	}
	defer memory.Govern(limit)()
	server, err := transport.Start(config)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		config.Logger.Info("stopping", "cause", context.Cause(ctx))
		return server.Close()
	case <-server.Done():
		return cmp.Or(server.Err(), server.Close())
	case <-orphaned:
		// Nobody is left to kill a node that is slow to close, and a crash loses nothing.
		return errors.New("standard input has ended")
	}
}

// outlast has a signal logged, where it would have ended the command.
func outlast(logger *slog.Logger, message string, ignored syscall.Signal) (stop func()) {
	received := make(chan os.Signal, 1)
	signal.Ignore(ignored)
	signal.Notify(received, ignored)
	go func() {
		for range received {
			logger.Info(message, "signal", ignored.String())
		}
	}()
	return func() {
		signal.Ignore(ignored)
		signal.Stop(received)
		close(received)
	}
}
