//go:build deploy

package test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	chart         = "../helm/dfnode"
	trainingImage = "example.com/pytorch:1"
	namespace     = "ml"
)

var (
	imageValues   = []string{"--set=image.repository=example.com/dfnode,image.tag=1"}
	exampleValues = []string{
		"--set=exampleJob.enabled=true,exampleJob.checkpointClaim=checkpoints,exampleJob.image=" + trainingImage,
		"--set-file=exampleJob.script=" + repository + "/examples/elastic_ddp/train.py",
		"--set=exampleJob.args={--checkpoint=/checkpoints/ddp.pt,--steps=10,--pause=0}",
	}
	otherValues = []string{
		"--set=replicas=5,antiAffinity=preferred,storage.className=ssd,priorityClassName=high,nodeSelector.disk=ssd,podAnnotations.team=ml",
		"--set=image.pullSecrets={registry},tolerations[0].operator=Exists,extraArgs={--pprof}",
		"--set=networkPolicy.clients[0].podSelector.matchLabels.team=ml,monitoring.podMonitor=true,monitoring.labels.release=prometheus",
		"--set=podLabels.team=ml,extraEnv[0].name=GOGC,extraEnv[0].value=off,extraVolumes[0].name=more,extraVolumes[0].emptyDir.medium=Memory",
		"--set=extraVolumeMounts[0].name=more,extraVolumeMounts[0].mountPath=/more,backup.enabled=true,backup.claim=backups",
		"--set=tls.certManager.enabled=true,tls.certManager.issuerRef.name=ca",
		"--set-file=monitoring.rules=../prometheus/alerts.yml",
	}
)

func helmTemplate(values ...string) *exec.Cmd {
	return exec.Command("helm", slices.Concat([]string{"template", "dfnode", chart, "--namespace", namespace}, imageValues, values)...)
}

// release is the chart at work.
type release struct {
	kubelet
	set  object
	node containerSpec
	pods []*pod
}

func newRelease(t *testing.T, secrets map[string]string, values ...string) *release {
	t.Helper()
	r := &release{kubelet: kubelet{newNetwork(t), parseObjects(t, succeed(t, helmTemplate(values...))), secrets, map[string]string{}}}
	r.set = r.object("StatefulSet", "dfnode")
	r.node, r.pods = r.set.Spec.Template.Spec.Containers[0], make([]*pod, r.set.Spec.Replicas)
	if service := r.object("Service", r.set.Spec.ServiceName).Spec; service.ClusterIP != "None" || !service.PublishNotReadyAddresses {
		t.Fatal("pods that are not ready would have no names")
	}
	if r.set.Spec.PodManagementPolicy != "Parallel" {
		t.Fatal("the first pod would wait for ever for a quorum")
	}
	return r
}

func (r *release) hostName(i int) string {
	return fmt.Sprintf("dfnode-%d.%s.%s.svc.cluster.local", i, r.set.Spec.ServiceName, namespace)
}

func (r *release) endpoints() string {
	var all []string
	for i := range r.pods {
		all = append(all, r.hostName(i)+":7400")
	}
	return strings.Join(all, ",")
}

// create starts a pod on a new address, to which its name does not lead yet.
func (r *release) create(i int) {
	r.pods[i] = r.runPod(fmt.Sprint("dfnode-", i), r.set, map[string]string{})
	r.pods[i].await(r.node.StartupProbe)
}

func (r *release) name(i int) { r.publish(r.hostName(i), r.pods[i].address) }

func (r *release) createFrom(first int) {
	for i := first; i < len(r.pods); i++ {
		r.create(i)
	}
	for i := range r.pods {
		r.name(i)
	}
	for _, p := range r.pods {
		p.await(r.node.ReadinessProbe)
	}
}

func (r *release) rollingUpdate() {
	for i, old := range slices.Backward(r.pods) {
		old.stop(time.Duration(old.spec.TerminationGracePeriodSeconds) * time.Second)
		r.create(i)
		r.pods[i].await(r.node.ReadinessProbe)
		r.name(i)
	}
}

func TestChartKeepsAJoinWhilePodsMove(t *testing.T) {
	t.Parallel()
	pki := newPKI(t)
	r := newRelease(t, map[string]string{"dfnode-node": filepath.Join(pki, "node")})
	r.create(0)
	r.pods[0].await(r.node.LivenessProbe)
	if r.pods[0].probe(r.node.ReadinessProbe) == nil {
		t.Error("a pod is ready without a quorum")
	}
	r.createFrom(1)
	admin := r.client(r.endpoints(), filepath.Join(pki, "admin"))
	admin.beginJoin(t, "rolled")
	admin.beginJoin(t, "crashed")

	take := admin.take(t, "rolled")
	r.rollingUpdate()
	admin.finishJoin(t, "rolled")
	take.tookTheJoin()

	for _, p := range r.pods {
		p.kill()
	}
	r.createFrom(0)
	admin.finishJoin(t, "crashed")
	admin.take(t, "crashed").tookTheJoin()
}

func TestChartRunsOneNodeWithoutTLS(t *testing.T) {
	t.Parallel()
	r := newRelease(t, nil, "--set=tls.enabled=false,replicas=1")
	r.createFrom(0)
	r.client(r.endpoints(), "").join(t)
}

// issue stands in for cert-manager's CA issuer.
func issue(t *testing.T, authority string, certificate object) (secret string) {
	secret, spec := t.TempDir(), certificate.Spec
	usages := strings.NewReplacer("digital signature,", "", " auth", "Auth").Replace(strings.Join(spec.Usages, ","))
	args := []string{
		"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", secret + "/tls.key", "-out", secret + "/tls.crt",
		"-CA", authority + "/ca.crt", "-CAkey", authority + "/ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=" + usages,
	}
	if spec.DNSNames != nil {
		args = append(args, "-subj", "/CN="+spec.CommonName, "-addext", "subjectAltName=DNS:"+strings.Join(spec.DNSNames, ",DNS:"))
	} else {
		args = append(args, "-subj", "/CN="+spec.CommonName+"/O="+spec.Subject.Organizations[0])
	}
	run(t, "openssl", args...)
	run(t, "cp", authority+"/ca.crt", secret)
	return secret
}

func TestChartIsTestedAndBackedUpUnderAnotherCA(t *testing.T) {
	t.Parallel()
	authority, secrets := t.TempDir(), map[string]string{"dfnode-gossip": t.TempDir()}
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=CA", "-keyout", authority+"/ca.key", "-out", authority+"/ca.crt")
	run(t, "openssl", "rand", "-base64", "-out", secrets["dfnode-gossip"]+"/gossip.key", "32")
	r := newRelease(t, secrets, slices.Concat(otherValues, []string{"--set=replicas=3"})...)
	for _, holder := range []string{"dfnode-node", "dfnode-backup"} {
		certificate := r.object("Certificate", holder)
		secrets[certificate.Spec.SecretName] = issue(t, authority, certificate)
	}
	r.createFrom(0)
	contains(t, r.runPod("test", r.object("Job", "dfnode-test"), map[string]string{}).exits(0, patience), "dfnode-2.")
	for range 2 {
		r.runPod("backup", *r.object("CronJob", "dfnode-backup").Spec.JobTemplate, map[string]string{}).exits(0, patience)
	}
	run(t, theRelease(t)+"/dfnode", "snapshot", "inspect", r.claims["backups"]+"/dfnode.backup.1")
}

func TestExampleJobTrains(t *testing.T) {
	t.Parallel()
	pki := newPKI(t)
	r := newRelease(t, map[string]string{"dfnode-node": filepath.Join(pki, "node"), "dfnode-example": filepath.Join(pki, "example")}, exampleValues...)
	r.createFrom(0)
	var tasks []*pod
	for index := range 2 { // of four, as if the others were pending
		tasks = append(tasks, r.runPod(fmt.Sprint("dfnode-example-", index), r.object("Job", "dfnode-example"), map[string]string{
			"metadata.labels['batch.kubernetes.io/controller-uid']":            "0f8b6c1e",
			"metadata.annotations['batch.kubernetes.io/job-completion-index']": fmt.Sprint(index),
		}))
	}
	var printed string
	for _, task := range tasks {
		printed += task.exits(0, patience)
	}
	contains(t, printed, "rank 0 of 2", "rank 1 of 2", "saved step 10", "final loss")
	if strings.Contains(printed, "heartbeats") {
		t.Errorf("a task could not gossip:\n%s", printed)
	}
}

func TestChartLintsAndSelectsItsPods(t *testing.T) {
	t.Parallel()
	everything := slices.Concat(exampleValues, otherValues)
	for _, values := range [][]string{nil, everything, append([]string{"--set=tls.enabled=false"}, everything...)} {
		run(t, "helm", slices.Concat([]string{"lint", "--strict", chart, "--kube-version=1.31.0"}, imageValues, values)...)
	}
	k := kubelet{network: &network{t: t}, objects: parseObjects(t, succeed(t, helmTemplate(everything...)))}
	if len(k.object("PrometheusRule", "dfnode").Spec.Groups) == 0 {
		t.Error("the alert rules are missing")
	}
	for _, o := range k.objects {
		selector := o.Spec.Selector
		if o.Spec.PodSelector != nil {
			selector = o.Spec.PodSelector
		}
		if labels, nested := selector["matchLabels"].(map[string]any); nested {
			selector = labels
		}
		owner := k.object("StatefulSet", "dfnode")
		if o.Metadata.Name == "dfnode-example" {
			owner = k.object("Job", "dfnode-example")
		}
		want := maps.Clone(owner.Spec.Template.Metadata.Labels)
		if delete(want, "team"); selector != nil && fmt.Sprint(selector) != fmt.Sprint(want) {
			t.Errorf("the %s %s selects %v, not %v", o.Kind, o.Metadata.Name, selector, want)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replicas=2":                                    "replicas",
		"image.repository=":                             "set image.repository",
		"replica=5":                                     "replica",
		"storage.class=ssd":                             "class",
		"resources.limit.memory=4Gi":                    "limit",
		"backup.enabled=true":                           "set backup.claim",
		"tls.certManager.enabled=true":                  "issuerRef",
		"tls.enable=false":                              "enable",
		"exampleJob.enabled=true":                       "exampleJob.",
		"exampleJob.enabled=true,exampleJob.minTasks=5": "above maxTasks",
	} {
		printed, err := helmTemplate("--set=" + values).CombinedOutput()
		if err == nil || !strings.Contains(string(printed), cause) {
			t.Errorf("%s gives %v: %.300s", values, err, printed)
		}
	}
}
