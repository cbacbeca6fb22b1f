package node

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
)

// CopyBinaryCommand returns dfnode copy-binary.
func CopyBinaryCommand(a *core.App) *cobra.Command {
	return &cobra.Command{
		Use: "copy-binary DIR", Short: "Copy this program to DIR/dfnode", Args: core.Arguments(1, 1),
		Long:    "Copy this program into a directory, for any user to run. The image has no cp, so this is how\nan init container hands dfnode to the other containers of its pod.",
		Example: "  dfnode copy-binary /opt/dfnode",
		RunE: func(_ *cobra.Command, args []string) error {
			target := filepath.Join(args[0], "dfnode")
			if err := copyExecutable(target); err != nil {
				return fmt.Errorf("cannot copy dfnode: %w", err)
			}
			a.Out.Result(map[string]string{"path": target}, "Copied dfnode to %s.", core.Label(target))
			return nil
		},
	}
}

// copyExecutable replaces the target in one step, so that works while an earlier copy runs.
func copyExecutable(target string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(target, program, 0o755); err != nil {
		return err
	}
	return os.Chmod(target, 0o755) // whatever the umask
}
