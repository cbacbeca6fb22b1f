package core

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
)

func declareCredentials(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("tls-dir", "", "`directory` from 'dfnode certs' that supplies the CA and the credential")
	flags.String("cacert", "", "`file` with the CA of the nodes' certificates")
	flags.String("cert", "", "`file` with this client's certificate")
	flags.String("key", "", "`file` with the key of --cert")
	flags.String("token-file", "", "`file` with a token, in place of a certificate")
	ShareEnv(flags, "tls-dir", "cacert", "cert", "key", "token-file")
	_ = cmd.MarkFlagDirname("tls-dir")
}

// CredentialsOf lets a credential on the command line win whole over one in the environment, such as
// that which 'dfnode run' passes on.
func CredentialsOf(cmd *cobra.Command) client.Credentials {
	typed := func(name string) bool {
		flag := cmd.Flag(name)
		return flag != nil && flag.Changed && flag.Annotations[fromEnvAnnotation] == nil
	}
	path := func(name string, rivals ...string) string {
		if !typed(name) && slices.ContainsFunc(rivals, typed) {
			return ""
		}
		value, _ := cmd.Flags().GetString(name) // empty if the command lacks it
		return value
	}
	return client.Credentials{
		Dir: path("tls-dir"), CACert: path("cacert", "tls-dir"), GossipKeyFile: path("gossip-key-file", "tls-dir"),
		Cert: path("cert", "tls-dir", "token-file"), Key: path("key", "tls-dir", "token-file"), TokenFile: path("token-file", "tls-dir", "cert"),
	}
}
