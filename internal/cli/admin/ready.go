package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	httpPortOffset = 3
	readyPoll      = 100 * time.Millisecond
	// readyAttempt is longer than a node takes to say no, and ends a dial to a host that has gone.
	readyAttempt = 3 * time.Second
)

// ReadyCommand returns dfnode ready.
func ReadyCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "ready", Short: "Wait until every node at --endpoints is ready", Args: core.Arguments(0, 0),
		Long: `Ask /readyz of each node, three ports above its endpoint, until it succeeds or --timeout has passed.
This paces a rolling restart, and is the health check of a container that has no other program.`,
		Example: "  dfnode ready --endpoints 10.0.0.1:7400 --timeout 5m",
	}
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, _ []string) error {
		credentials := core.CredentialsOf(cmd)
		config, err := trust.Paths{Dir: credentials.Dir, CACert: credentials.CACert}.ProbeConfig()
		if err != nil {
			return err
		}
		p := prober{"http", &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		if config != nil {
			p.scheme = "https"
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		endpoints, _ := cmd.Flags().GetStringSlice("endpoints")
		for _, endpoint := range core.Trimmed(endpoints) {
			if err := p.await(ctx, endpoint); err != nil {
				return err
			}
			a.Out.Result(map[string]string{"address": endpoint}, "%s is ready.", core.Label(endpoint))
		}
		return nil
	})
}

type prober struct {
	scheme    string
	transport *http.Transport
}

// await takes an endpoint that the session has checked.
func (p prober) await(ctx context.Context, endpoint string) error {
	host, portText, _ := net.SplitHostPort(endpoint)
	port, _ := strconv.Atoi(portText)
	address := net.JoinHostPort(host, strconv.Itoa(port+httpPortOffset))
	var cause error
	for {
		err := p.ask(ctx, address)
		if err == nil {
			return nil
		}
		if distrusted := trust.Distrust(err); distrusted != nil {
			return fault.Unauthenticated.Errorf("%s: %v", endpoint, distrusted)
		}
		if !errors.Is(err, context.DeadlineExceeded) { // any answer says more than the end of the time
			cause = err
		}
		if !wait.For(ctx, readyPoll) {
			return fault.Unreachable.Errorf("%s is not ready: %v", endpoint, cmp.Or(cause, err))
		}
	}
}

func (p prober) ask(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, readyAttempt)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.scheme+"://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	if p.scheme == "http" {
		request.Host = "localhost" // the node may not know the name that was dialled, and would refuse it
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
	return fmt.Errorf("status %d, %q", response.StatusCode, strings.TrimSpace(string(reason)))
}
