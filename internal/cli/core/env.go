package core

import (
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// SharedEnvAnnotation holds a flag's variable, if that is not named after its command.
	SharedEnvAnnotation = "dfnode_shared_env"
	// fromEnvAnnotation marks a flag that its variable has set.
	fromEnvAnnotation = "dfnode_from_env"
)

// ShareEnv gives flags a short variable, DFNODE_FLAG, for a setting that means the same to every
// command that shares it. Any other flag has DFNODE_COMMAND_FLAG, so that a variable meant for one
// command cannot reach another.
func ShareEnv(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := envName("dfnode " + name)
		_ = flags.SetAnnotation(name, SharedEnvAnnotation, []string{variable})
		flags.Lookup(name).Usage += " [$" + variable + "]"
	}
}

func envName(words string) string {
	return strings.ToUpper(strings.NewReplacer(" ", "_", "-", "_").Replace(words))
}

// ApplyEnv sets the flags that the command line left out. An empty variable counts as unset.
func ApplyEnv(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := envName(cmd.CommandPath() + " " + flag.Name)
		if shared := flag.Annotations[SharedEnvAnnotation]; shared != nil {
			variable = shared[0]
		}
		_, builtIn := flag.Annotations[cobra.FlagSetByCobraAnnotation]
		value := os.Getenv(variable)
		if err != nil || builtIn || flag.Changed || value == "" {
			return
		}
		_ = cmd.Flags().SetAnnotation(flag.Name, fromEnvAnnotation, []string{variable})
		if cause := cmd.Flags().Set(flag.Name, value); cause != nil {
			err = fault.Invalid.Errorf("%s: %v", variable, cause)
		}
	})
	return err
}

// wantsJSON finds --json in a command line that could not be parsed.
func wantsJSON(args []string) bool {
	setting := os.Getenv("DFNODE_JSON")
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if arg == "--json" {
			setting = "true"
		} else if value, found := strings.CutPrefix(arg, "--json="); found {
			setting = value
		}
	}
	wanted, _ := strconv.ParseBool(setting)
	return wanted
}
