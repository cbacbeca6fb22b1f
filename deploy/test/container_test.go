//go:build deploy

package test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// network is a bridge in a namespace of its own, with no route out. Its names are in a hosts file.
type network struct {
	t         *testing.T
	namespace string
	plugged   int
	hostsFile string
	addresses map[string]string
}

func newNetwork(t *testing.T) *network {
	t.Helper()
	n := &network{t: t, namespace: "dfnode-" + rand.Text()[:8], hostsFile: filepath.Join(t.TempDir(), "hosts"), addresses: map[string]string{}}
	n.addNamespace(n.namespace)
	n.configure(n.namespace, "link add hub type bridge", "address add 192.0.2.254/24 dev hub", "link set hub up")
	n.publish("localhost", "127.0.0.1")
	return n
}

func (n *network) addNamespace(name string) {
	run(n.t, "ip", "netns", "add", name)
	n.t.Cleanup(func() { run(n.t, "ip", "netns", "delete", name) })
}

func (n *network) configure(namespace string, lines ...string) {
	cmd := exec.Command("ip", "-netns", namespace, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	succeed(n.t, cmd)
}

func (n *network) publish(name, address string) {
	n.addresses[name] = address
	var lines strings.Builder
	for name, address := range n.addresses {
		fmt.Fprintln(&lines, address, name)
	}
	check(n.t, os.WriteFile(n.hostsFile, []byte(lines.String()), 0o644))
}

// get asks from the bridge, as a kubelet does: it checks no certificate, and shows none.
func (n *network) get(url string, timeoutSeconds int) (string, error) {
	return output(exec.Command("ip", "netns", "exec", n.namespace,
		"curl", "--disable", "--noproxy", "*", "--silent", "--show-error", "--fail-with-body", "--insecure", "--max-time", fmt.Sprint(timeoutSeconds), url))
}

type host struct {
	network                  *network
	name, namespace, address string
}

// plug adds a host, at an address that none has had.
func (n *network) plug(name string) host {
	n.plugged++
	h := host{n, name, fmt.Sprintf("%s-%d", n.namespace, n.plugged), fmt.Sprint("192.0.2.", n.plugged)}
	n.addNamespace(h.namespace)
	port := fmt.Sprint("port", n.plugged)
	n.configure(n.namespace, "link add "+port+" type veth peer name eth0 netns "+h.namespace, "link set "+port+" master hub up")
	n.configure(h.namespace, "address add "+h.address+"/24 dev eth0", "link set eth0 up", "link set lo up")
	n.publish(name, h.address)
	return h
}

// container has a root that it cannot write to.
type container struct {
	files     string // the image's, if any
	user      string
	mounts    []string // SOURCE:TARGET:ro|rw
	env, argv []string
}

// imageContainer runs the image's entry point.
func imageContainer(t *testing.T, args ...string) container {
	t.Helper()
	built := theImage(t)
	return container{files: built.files, user: built.User, env: slices.Clone(built.Env), argv: slices.Concat(built.Entrypoint, args)}
}

// systemContainer has this machine's programs.
func systemContainer(user string, argv ...string) container {
	c := container{user: user, argv: argv}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			c.mount(dir, dir, true)
		}
	}
	return c
}

func (c *container) mount(source, target string, readOnly bool) {
	c.mounts = append(c.mounts, source+":"+target+map[bool]string{true: ":ro", false: ":rw"}[readOnly])
}

func (h host) command(c container) *exec.Cmd {
	t := h.network.t
	root := directory(t, "0:0", "755")
	if c.files != "" {
		run(t, "cp", "--archive", "--link", c.files+"/.", root)
	}
	return exec.Command("nsenter", slices.Concat(
		[]string{"--net=/run/netns/" + h.namespace, "unshare", "--mount", "--uts", "testdata/contain", root, c.user, h.name, h.network.hostsFile + ":/etc/hosts:ro"},
		c.mounts, []string{"--"}, c.env, []string{"--"}, c.argv)...)
}

func (h host) start(c container) *process { return start(h.network.t, h.name, h.command(c)) }

// client runs the image on a host of its own, as root, who can read the credentials. They may be "".
func (n *network) client(endpoints, credentials string) client {
	h := n.plug("client")
	return func(args ...string) *exec.Cmd {
		c := imageContainer(n.t, args...)
		c.user, c.env = "0:0", append(c.env, "DFNODE_ENDPOINTS="+endpoints)
		if credentials != "" {
			c.mount(credentials, "/tls", true)
			c.env = append(c.env, "DFNODE_TLS_DIR=/tls")
		}
		return h.command(c)
	}
}

// newPKI makes the credentials that docs/deploy.md does.
func newPKI(t *testing.T) string {
	t.Helper()
	pki, dfnode := t.TempDir(), filepath.Join(theRelease(t), "dfnode")
	run(t, dfnode, "certs", "init", "--pki", pki)
	run(t, dfnode, "certs", "issue", "example", "--write", "example/", "--pki", pki)
	run(t, dfnode, "certs", "issue", "prometheus", "--read", "nothing/", "--pki", pki)
	return pki
}

// groupCopy returns a copy of a credential that belongs to root, with its files open to a group.
func groupCopy(t *testing.T, credential string, group, mode int) string {
	t.Helper()
	dir := directory(t, "0:0", "755")
	files, err := filepath.Glob(filepath.Join(credential, "*"))
	check(t, err)
	run(t, "install", append([]string{fmt.Sprint("--group=", group), fmt.Sprintf("--mode=%o", mode), "--target-directory", dir}, files...)...)
	return dir
}
