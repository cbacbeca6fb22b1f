//go:build deploy

package test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// apiServer is a real kube-apiserver with no kubelet, in a network namespace of its own.
type apiServer struct {
	*network
	config string
}

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
  "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
  "users": [{"name": "test", "user": {"token": "secret"}}],
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "ml"}}]}`

// definition has an operator's kind accepted, with any fields.
const definition = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[2]s.%[3]s"},
  "spec": {"group": %[3]q, "scope": "Namespaced", "names": {"kind": %[1]q, "plural": %[2]q}, "versions": [{"name": "v1", "served": true,
  "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

func startAPIServer(t *testing.T) apiServer {
	dir := t.TempDir()
	s := apiServer{newNetwork(t), dir + "/config"}
	s.configure(s.namespace, "link set lo up")
	check(t, os.WriteFile(s.config, []byte(kubeconfig), 0o600))
	check(t, os.WriteFile(dir+"/tokens", []byte("secret,admin,admin,system:masters\n"), 0o600))
	run(t, "openssl", "genrsa", "-out", dir+"/accounts.key", "2048")
	start(t, "etcd", s.command("etcd", "--data-dir", dir+"/etcd"))
	start(t, "kube-apiserver", s.command("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=192.0.2.254", "--service-cluster-ip-range=198.51.100.0/24", "--token-auth-file="+dir+"/tokens",
		"--service-account-issuer=test", "--service-account-key-file="+dir+"/accounts.key", "--service-account-signing-key-file="+dir+"/accounts.key"))
	until(t, func() error {
		_, err := output(s.command("kubectl", "get", "--raw=/readyz"))
		return err
	})
	s.succeed("kubectl", "create", "namespace", namespace)
	s.succeed("kubectl", "create", "serviceaccount", "default")
	s.succeed("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	for kind, group := range map[string]string{"Certificate": "cert-manager.io", "PodMonitor": "monitoring.coreos.com", "PrometheusRule": "monitoring.coreos.com"} {
		check(t, s.apply(fmt.Sprintf(definition, kind, strings.ToLower(kind)+"s", group)))
	}
	s.succeed("kubectl", "wait", "--for=condition=Established", "--all", "crd", "--timeout=2m")
	return s
}

func (s apiServer) command(argv ...string) *exec.Cmd {
	cmd := exec.Command("ip", append([]string{"netns", "exec", s.namespace}, argv...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + s.config, "HOME=" + s.config + ".home"}
	return cmd
}

// succeed takes a warning for a failure, since that is how Pod Security speaks of a pod's template.
func (s apiServer) succeed(argv ...string) string {
	s.t.Helper()
	printed, err := s.command(argv...).CombinedOutput()
	if err != nil || strings.Contains(strings.ToLower(string(printed)), "warning") {
		s.t.Fatalf("%s: %v\n%s", argv, err, printed)
	}
	return string(printed)
}

func (s apiServer) apply(manifests string) error {
	cmd := s.command("kubectl", "apply", "--validate=strict", "--warnings-as-errors", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	_, err := output(cmd)
	return err
}

func TestAnAPIServerAdmitsTheChartThroughInstallAndUpgrade(t *testing.T) {
	t.Parallel()
	s := startAPIServer(t)
	upgrade := func(from string, values ...string) {
		t.Helper()
		s.succeed(slices.Concat([]string{"helm", "upgrade", "--install", "dfnode", from, "--set=storage.className=ssd"}, imageValues, values)...)
	}
	released := t.TempDir()
	run(t, "sh", "-c", `git -C "$0" archive "$1" deploy/helm | tar -x -C "$2"`, repository, scratch.ReleaseCommit, released)
	upgrade(released + "/deploy/helm/dfnode")
	upgrade(chart)
	upgrade(chart, slices.Concat(otherValues, []string{"--set=image.tag=2"})...)
	contains(t, s.succeed("kubectl", "get", "statefulset/dfnode", "--output=yaml"), "dfnode:2", "team: ml", "name: GOGC", "mountPath: /more", "dfnode-gossip")
	upgrade(chart, "--set=tls.enabled=false")

	for _, tls := range []string{"true", "false"} {
		jobs := succeed(t, helmTemplate(slices.Concat(exampleValues, []string{"--set=tls.enabled=" + tls, "--show-only=templates/example-job.yaml", "--show-only=templates/test.yaml"})...))
		check(t, s.apply(jobs))
		s.succeed("kubectl", "delete", "jobs", "--all", "--wait=false", "--cascade=background")
		if err := s.apply(strings.ReplaceAll(jobs, "runAsNonRoot: true", "")); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			t.Fatalf("a pod that may be root gives %v", err)
		}
		s.succeed("kubectl", "delete", "jobs", "--all", "--wait=false", "--cascade=background")
	}
	s.succeed("helm", "uninstall", "dfnode")
}
