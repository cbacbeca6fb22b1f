//go:build frameworks && linux

package frameworks

import (
	"crypto/rand"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// twoHosts returns network namespaces that reach only each other, at 192.0.2.1 and 192.0.2.2. Each has more
// addresses, and the first runs a node. It needs root.
func (l *lab) twoHosts() (names [2]string) {
	ip := func(line string) {
		if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
			l.t.Fatalf("ip %s: %v: %s", line, err, output)
		}
	}
	for i := range names {
		names[i] = "dfnode-" + rand.Text()[:8]
		ip("netns add " + names[i])
		l.t.Cleanup(func() { ip("netns delete " + names[i]) })
	}
	ip("-n " + names[0] + " link add eth0 type veth peer name eth0 netns " + names[1])
	for i, name := range names {
		for _, line := range []string{"192.0.2.#/24 dev eth0", "198.51.100.#/24 dev eth0", "2001:db8::#/64 dev eth0 nodad"} {
			ip("-n " + name + " address add " + strings.ReplaceAll(line, "#", strconv.Itoa(i+1)))
		}
		ip("-n " + name + " link set eth0 up")
		ip("-n " + name + " link set lo up")
	}
	l.on(names[0], l.dfnode, "serve", "--id=n", "--data", l.t.TempDir(), "--listen=192.0.2.1:7400", "--insecure")
	l.on(names[1], l.dfnode, "ready", "--timeout=5m").succeeds()
	return names
}

func (l *lab) on(namespace string, command ...string) *process {
	return l.start([]string{"DFNODE_ENDPOINTS=192.0.2.1:7400", "GLOO_SOCKET_IFNAME=eth0"}, append([]string{"ip", "netns", "exec", namespace}, command...)...)
}

func (l *lab) taskOn(namespace, flags string, script ...string) *process {
	return l.on(namespace, slices.Concat([]string{l.dfnode, "run", "--size=2", "--host", namespace}, strings.Fields(flags), []string{"--", l.python}, script)...)
}

func TestACheckpointProcessSavesAcrossTwoHosts(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		for _, host := range l.twoHosts() {
			defer l.taskOn(host, "--job j", "torch_async_save.py").succeeds("loaded 5 6\n")
		}
	})
}

func TestRankZeroIsReachedAtAnyOfItsAddressesOrTheRemedyIsGiven(t *testing.T) {
	l := newLab(t, "torch", 1)
	hosts := l.twoHosts()
	pair := func(advertised string) []*process {
		job := "--job " + rand.Text()
		return []*process{l.taskOn(hosts[0], job+" --rank 0 --advertise "+advertised, "torch_sum.py", "0"), l.taskOn(hosts[1], job, "torch_sum.py", "0")}
	}
	for _, task := range append(pair("198.51.100.1"), pair("[2001:db8::1]")...) {
		task.succeeds("arrivals 0")
	}
	for _, task := range pair("127.0.0.1") {
		task.exits(1, "give that task an --advertise")
	}
	l.taskOn(hosts[0], "--job j --advertise 192.0.2.2", "-V").exits(2, "no address of this host")

	// A translated address, which the node's host does not have.
	l.on(hosts[1], "ip", "route", "add", "203.0.113.1", "via", "192.0.2.1").succeeds()
	l.taskOn(hosts[0], "--job j --advertise 203.0.113.1", "-V").exits(2, "add --master-port")
}
