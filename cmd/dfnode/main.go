// Command dfnode runs a node of a dfnode cluster, and is its command-line client.
package main

import (
	"os"

	"github.com/dfnode/dfnode/internal/cli"
	"github.com/dfnode/dfnode/internal/launch/supervise"
)

func main() {
	supervise.Keep()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
