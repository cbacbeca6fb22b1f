package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
)

func versionCommand(a *core.App) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version of this binary", Args: core.Arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			a.Out.Result(map[string]string{"version": core.Version(), "go": runtime.Version(), "platform": platform},
				"dfnode %s, %s, %s", core.Version(), runtime.Version(), platform)
			return nil
		},
	}
}
