// Package certs holds dfnode certs.
package certs

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
)

const (
	hostsUsage = "`names` or IP addresses by which browsers and Prometheus reach the nodes, besides localhost"
	validUsage = "how long it lasts (default: two years for a certificate, 90 days for a token)"
)

// Command returns dfnode certs.
func Command(a *core.App) *cobra.Command {
	dir := new(pki.Dir)
	cmd := core.Group("certs", "Make and renew a cluster's certificates, tokens and keys",
		initCertsCommand(a, dir), issueCommand(a, dir), listCertsCommand(a, dir), renewCertsCommand(a, dir), revokeCommand(a, dir), rotateCommand(a, dir))
	cmd.Long = `Keep a CA, and a directory for each credential, under --pki. No cluster is needed.
Give a directory to a node or a client as --tls-dir. Both notice when its files are replaced.`
	cmd.Example = `  dfnode certs init --nodes n1,n2,n3
  dfnode certs issue vision --write vision/ --read datasets/`
	cmd.PersistentFlags().StringVar((*string)(dir), "pki", "pki", "`directory` of the CA and the credentials")
	core.ShareEnv(cmd.PersistentFlags(), "pki")
	_ = cmd.MarkPersistentFlagDirname("pki")
	return cmd
}

func initCertsCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Make a CA, and credentials for the nodes and an admin", Args: core.Arguments(0, 0),
		Example: "  dfnode certs init --nodes n1,n2,n3 --host dfnode.example.com",
	}
	var valid time.Duration
	nodes := cmd.Flags().StringSlice("nodes", []string{"node"}, "`names` of the nodes' directories; nodes may share one")
	hosts := cmd.Flags().StringSlice("host", nil, hostsUsage)
	cmd.Flags().Var((*core.Duration)(&valid), "valid", "how long the certificates last (default: two years)")
	ifMissing := cmd.Flags().Bool("if-missing", false, "succeed, and change nothing, if there is a CA already")
	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := dir.List(); *ifMissing && err == nil {
			return printIssued(a, *dir, nil, "There is a CA already, so nothing has changed.")
		}
		if err := dir.Init(pki.FirstRequests(core.Trimmed(*nodes), core.Trimmed(*hosts), valid)...); err != nil {
			return err
		}
		return printIssued(a, *dir, nil, "Give each directory to its holder, as --tls-dir. Keep "+core.Label(dir.Path("ca"))+" to yourself.")
	}
	return cmd
}

func issueCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	cmd := &cobra.Command{
		Use: "issue NAME --read PREFIX | --write PREFIX | --admin | --node", Short: "Issue a certificate or a token", Args: core.Arguments(1, 1),
		Example: "  dfnode certs issue vision --write vision/ --read datasets/\n  dfnode certs issue prometheus --read nothing/ --token",
	}
	var r pki.Request
	flags := cmd.Flags()
	flags.SortFlags = false
	read := flags.StringArray("read", nil, "may see the names that start with this `prefix`; may be repeated")
	write := flags.StringArray("write", nil, "may also change them, for this `prefix`; may be repeated")
	admin := flags.Bool("admin", false, "may use every name, and manage the cluster")
	flags.BoolVar(&r.Node, "node", false, "is for a node")
	flags.StringSliceVar(&r.Hosts, "host", nil, hostsUsage)
	flags.BoolVar(&r.Token, "token", false, "issue a token in place of a certificate")
	flags.Var((*core.Duration)(&r.Valid), "valid", validUsage)
	cmd.MarkFlagsOneRequired("read", "write", "admin", "node")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		r.Name, r.Hosts = args[0], core.Trimmed(r.Hosts)
		for _, prefix := range *read {
			r.Roles = append(r.Roles, access.RoleRead+prefix)
		}
		for _, prefix := range *write {
			r.Roles = append(r.Roles, access.RoleWrite+prefix)
		}
		if *admin && len(r.Roles) > 0 {
			return fault.Invalid.Errorf("an admin may use every name, so --read and --write would not limit it")
		} else if *admin {
			r.Roles = []string{access.RoleAdmin}
		}
		if err := dir.Issue(r); err != nil {
			return err
		}
		return printIssued(a, *dir, map[string]string{r.Name: ""}, "")
	}
	return cmd
}

func listCertsCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the credentials", Args: core.Arguments(0, 0),
		RunE: func(*cobra.Command, []string) error { return printIssued(a, *dir, nil, "") },
	}
}

func renewCertsCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	cmd := &cobra.Command{
		Use: "renew [NAME...]", Short: "Issue credentials anew, with the same roles", Args: core.Arguments(0, -1),
		Long: "Replace the named credentials, or all that are not revoked. The old ones stay valid until they\nexpire, unless you revoke their IDs.",
	}
	var valid time.Duration
	cmd.Flags().Var((*core.Duration)(&valid), "valid", validUsage)
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		replaced, err := dir.Renew(valid, names...)
		if err != nil {
			return err
		}
		oldIDs := map[string]string{}
		for _, old := range replaced {
			oldIDs[old.Name] = old.ID
		}
		return printIssued(a, *dir, oldIDs, "Copy each directory to its holder.")
	}
	return cmd
}

func revokeCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke NAME|ID...", Short: "Have the nodes refuse a credential, or all of a name", Args: core.Arguments(1, -1),
		Long: "Add to the file 'revoked' in the nodes' directories. It takes effect at each node that gets the file.",
	}
	force := cmd.Flags().Bool("force", false, "take a name that has no directory under --pki")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		nodes, err := dir.Revoke(*force, args...)
		if err == nil {
			a.Out.Result(map[string]any{"revoked": args, "nodes": append([]string{}, nodes...)},
				"Revoked %s. It takes effect as the nodes get their directories: %s.", strings.Join(args, ", "), strings.Join(nodes, ", "))
		}
		return err
	}
	return cmd
}

func rotateCommand(a *core.App, dir *pki.Dir) *cobra.Command {
	step := func(name, short, next string, run func(pki.Dir) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: core.Arguments(0, 0), RunE: func(*cobra.Command, []string) error {
			err := run(*dir)
			if err == nil {
				a.Out.Result(map[string]string{"step": name}, "Copy each directory under %s to its holder. %s", core.Label(string(*dir)), next)
			}
			return err
		}}
	}
	cmd := core.Group("rotate", "Replace the CA and the gossip key, in three steps",
		step("trust", "Step 1: make a new CA, and trust both", "Once all have it, run 'dfnode certs rotate switch'.", pki.Dir.TrustNext),
		step("switch", "Step 2: issue every credential from the new CA", "Once all have it, run 'dfnode certs rotate finish'.", pki.Dir.SwitchToNext),
		step("finish", "Step 3: stop trusting the old CA", "That ends the rotation.", pki.Dir.DropPrevious))
	cmd.Long = "Replace the CA and the gossip key while the cluster runs. After each step, copy every directory to\nits nodes and clients, and wait until all have it."
	return cmd
}

type issuedJSON struct {
	Name     string    `json:"name"`
	Kind     string    `json:"kind"`
	Roles    []string  `json:"roles"`
	ID       string    `json:"id"`
	Expires  time.Time `json:"expires"`
	Revoked  bool      `json:"revoked"`
	Dir      string    `json:"dir"`
	Replaces string    `json:"replaces,omitempty"`
}

// printIssued prints every credential, or else those in oldIDs, with the IDs that they replace.
func printIssued(a *core.App, dir pki.Dir, oldIDs map[string]string, advice string) error {
	all, err := dir.List()
	if err != nil {
		return err
	}
	table := a.Out.Table("DIRECTORY", "KIND", "ROLES", "EXPIRES", "ID")
	for _, issued := range all {
		oldID, wanted := oldIDs[issued.Name]
		if oldIDs != nil && !wanted {
			continue
		}
		row := issuedJSON{issued.Name, "certificate", []string{}, issued.ID, issued.Expires.UTC(), issued.Revoked, dir.Path(issued.Name), oldID}
		if issued.Token {
			row.Kind = "token"
		}
		var roles []string
		for _, role := range issued.Roles {
			row.Roles, roles = append(row.Roles, role), append(roles, core.Label(strings.TrimPrefix(role, "dfnode:")))
		}
		if issued.Node {
			row.Kind = "node"
		}
		end, id := row.Expires.Format(time.DateOnly), core.Label(row.ID)
		if issued.Revoked {
			end = "revoked"
		}
		if oldID != "" {
			id += ", was " + core.Label(oldID)
		}
		if err := table.Row(row, core.Label(row.Dir), row.Kind, cmp.Or(strings.Join(roles, " "), "-"), end, id); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil || a.Out.JSON || advice == "" {
		return err
	}
	a.Out.Result(nil, "\n%s", advice)
	return nil
}
