//go:build deploy

package test

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const unitFile = "../systemd/dfnode.service"

func TestUnitVerifies(t *testing.T) {
	t.Parallel()
	// It looks for the program, and only warns of a setting that it cannot parse.
	printed, err := exec.Command("unshare", "--mount", "sh", "-c",
		`mount --bind "$0" /usr/local/bin && systemd-analyze verify "$1"`, theRelease(t), absolute(t, unitFile)).CombinedOutput()
	if err != nil || strings.Contains(string(printed), "dfnode") {
		t.Errorf("systemd-analyze: %v\n%s", err, printed)
	}
	if unitSetting(t, "Restart") != "on-failure" || strings.Contains(read(t, unitFile), "RestartPreventExitStatus") {
		t.Error("some crash would leave the node down")
	}
	root := t.TempDir()
	run(t, "mkdir", root+"/etc")
	run(t, "systemd-sysusers", "--root", root, absolute(t, "../systemd/dfnode.sysusers"))
	contains(t, read(t, root, "etc/passwd"), unitSetting(t, "User")+":x:")
}

func unitSetting(t *testing.T, name string) string {
	t.Helper()
	return regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(read(t, unitFile))[1]
}

// startUnits runs the unit's command on three hosts, each with its own copy of the variables.
func startUnits(t *testing.T, n *network, pki string) {
	t.Helper()
	for _, id := range []string{"n1", "n2", "n3"} {
		c := imageContainer(t)
		c.argv = strings.Fields(unitSetting(t, "ExecStart"))
		c.env = regexp.MustCompile(`(?m)^\w+=.*$`).FindAllString(read(t, "../systemd/dfnode.env"), -1)
		c.env = append(c.env, "DFNODE_ID="+id, "DFNODE_ADVERTISE="+id+".example.com")
		c.mount(directory(t, c.user, unitSetting(t, "StateDirectoryMode")), "/var/lib/"+unitSetting(t, "StateDirectory"), false)
		c.mount(groupCopy(t, filepath.Join(pki, "node"), 65532, 0o640), "/etc/dfnode/tls", true)
		n.plug(id + ".example.com").start(c)
	}
}

func TestUnitsRunAJoinAndExportWhatTheAlertsName(t *testing.T) {
	t.Parallel()
	n, pki := newNetwork(t), newPKI(t)
	startUnits(t, n, pki)
	admin := n.client("n1.example.com:7400,n2.example.com:7400,n3.example.com:7400", filepath.Join(pki, "admin"))

	config := t.TempDir()
	run(t, "cp", "../prometheus/prometheus.yml", "../prometheus/alerts.yml", config)
	run(t, "cp", "--recursive", filepath.Join(pki, "prometheus"), filepath.Join(config, "dfnode-tls"))
	prometheus := systemContainer("0:0", "/usr/bin/prometheus", "--config.file=/config/prometheus.yml", "--storage.tsdb.path=/config/data")
	prometheus.mount(config, "/config", false)
	monitor := n.plug("prometheus")
	monitor.start(prometheus)

	succeed(t, admin("ready", "--timeout=2m"))
	admin.join(t)
	queries := regexp.MustCompile(`dfnode_\w+`).FindAllString(read(t, "../prometheus/alerts.yml"), -1)
	for _, query := range append(queries, `sum(up{job=~".*dfnode.*"}) == 3`) {
		until(t, func() error {
			answer, err := n.get("http://"+monitor.address+":9090/api/v1/query?query="+url.QueryEscape(query), 30)
			if err == nil && !strings.Contains(answer, `"metric"`) {
				err = fmt.Errorf("the query %s finds nothing", query)
			}
			return err
		})
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "test", "rules", "testdata/alerts_test.yml")
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "../prometheus/alerts.yml"), -1) {
		contains(t, read(t, "testdata/alerts_test.yml"), `alertname="`+rule[1]+`"`)
	}
}
