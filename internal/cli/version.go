package cli

import (
	"runtime"

	"github.com/spf13/cobra"
)

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version of this binary", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			a.out.result(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
				"dfnode %s, %s, %s", version(), runtime.Version(), platform)
			return nil
		},
	}
}
