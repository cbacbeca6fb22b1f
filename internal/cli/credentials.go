package cli

import (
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
	shareEnv(flags, "tls-dir", "cacert", "cert", "key", "token-file")
	_ = cmd.MarkFlagDirname("tls-dir")
}

func credentialsOf(cmd *cobra.Command) client.Credentials {
	path := func(flag string) string {
		value, _ := cmd.Flags().GetString(flag) // empty if the command lacks it
		return value
	}
	return client.Credentials{
		Dir: path("tls-dir"), CACert: path("cacert"), Cert: path("cert"), Key: path("key"),
		TokenFile: path("token-file"), GossipKeyFile: path("gossip-key-file"),
	}
}
