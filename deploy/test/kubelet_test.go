//go:build deploy

package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// object has those fields of any kind of Kubernetes object that the tests use.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas                                    int
		ServiceName, PodManagementPolicy, ClusterIP string
		PublishNotReadyAddresses                    bool
		Selector                                    map[string]any
		PodSelector                                 map[string]any
		VolumeClaimTemplates                        []object
		SecretName, CommonName                      string
		DNSNames, Usages                            []string
		Subject                                     struct{ Organizations []string }
		Groups                                      []any
		JobTemplate                                 *object
		Template                                    struct {
			Metadata struct{ Labels map[string]string }
			Spec     podSpec
		}
	}
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	SecurityContext               struct{ RunAsUser, RunAsGroup, FSGroup int }
	InitContainers, Containers    []containerSpec
	Volumes                       []struct {
		Name      string
		ConfigMap struct{ Name string }
		Projected struct {
			Sources     []struct{ Secret struct{ Name string } }
			DefaultMode int
		}
		Secret struct {
			SecretName  string
			DefaultMode int
		}
		PersistentVolumeClaim struct{ ClaimName string }
	}
}

type containerSpec struct {
	Image                                       string
	Command, Args                               []string
	StartupProbe, LivenessProbe, ReadinessProbe probe
	Env                                         []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

type probe struct {
	TimeoutSeconds int
	HTTPGet        struct{ Path, Port, Scheme string }
}

func parseObjects(t *testing.T, manifests string) (objects []object) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		text, err := json.Marshal(document)
		check(t, err)
		objects = append(objects, decode[object](t, string(text)))
	}
}

// kubelet runs the pods of some objects.
type kubelet struct {
	*network
	objects []object
	// secrets are credentials' directories, and claims volumes, by name.
	secrets, claims map[string]string
}

func (k kubelet) object(kind, name string) object {
	i := slices.IndexFunc(k.objects, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		k.t.Fatalf("the chart has no %s named %s", kind, name)
	}
	return k.objects[i]
}

type pod struct {
	host
	*process
	spec            podSpec
	fields, volumes map[string]string
}

// runPod runs the init containers, and starts the first of the others. Fields are for the downward API.
func (k kubelet) runPod(name string, owner object, fields map[string]string) *pod {
	p := &pod{host: k.plug(name), spec: owner.Spec.Template.Spec, fields: fields, volumes: map[string]string{}}
	fields["metadata.name"], fields["status.podIP"] = name, p.address
	group := p.spec.SecurityContext.FSGroup
	for _, claim := range owner.Spec.VolumeClaimTemplates {
		p.volumes[claim.Metadata.Name] = k.claim(claim.Metadata.Name+"-"+name, group)
	}
	for _, v := range p.spec.Volumes {
		switch {
		case v.Secret.SecretName != "":
			if k.secrets[v.Secret.SecretName] == "" {
				k.t.Fatalf("there is no secret %s", v.Secret.SecretName)
			}
			p.volumes[v.Name] = groupCopy(k.t, k.secrets[v.Secret.SecretName], group, v.Secret.DefaultMode)
		case v.Projected.Sources != nil:
			joined := k.t.TempDir()
			for _, source := range v.Projected.Sources {
				run(k.t, "cp", "--recursive", k.secrets[source.Secret.Name]+"/.", joined)
			}
			p.volumes[v.Name] = groupCopy(k.t, joined, group, v.Projected.DefaultMode)
		case v.PersistentVolumeClaim.ClaimName != "":
			p.volumes[v.Name] = k.claim(v.PersistentVolumeClaim.ClaimName, group)
		case v.ConfigMap.Name != "":
			p.volumes[v.Name] = directory(k.t, "0:0", "755")
			for file, text := range k.object("ConfigMap", v.ConfigMap.Name).Data {
				check(k.t, os.WriteFile(filepath.Join(p.volumes[v.Name], file), []byte(text), 0o644))
			}
		default:
			p.volumes[v.Name] = directory(k.t, "0:0", "777")
		}
	}
	for _, spec := range p.spec.InitContainers {
		succeed(k.t, p.command(k.container(p, spec)))
	}
	p.process = p.start(k.container(p, p.spec.Containers[0]))
	return p
}

// claim returns a disk that looks freshly formatted at first, and is open to a pod's fsGroup.
func (k kubelet) claim(name string, group int) string {
	if k.claims[name] == "" {
		k.claims[name] = directory(k.t, fmt.Sprint("0:", group), "2775")
		check(k.t, os.Mkdir(filepath.Join(k.claims[name], "lost+found"), 0o700))
	}
	return k.claims[name]
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

func (k kubelet) container(p *pod, spec containerSpec) container {
	c := imageContainer(k.t)
	if spec.Image == trainingImage {
		c = systemContainer("")
		c.mount(strings.TrimSpace(run(k.t, repository+"/scripts/conda-env", "torch")), "/opt/conda", true)
		c.env = []string{"PATH=/opt/conda/bin:/usr/bin"}
	}
	c.user = fmt.Sprint(p.spec.SecurityContext.RunAsUser, ":", p.spec.SecurityContext.RunAsGroup)
	values := map[string]string{}
	for _, variable := range spec.Env {
		value := variable.Value + p.fields[variable.ValueFrom.FieldRef.FieldPath]
		values["$("+variable.Name+")"], c.env = value, append(c.env, variable.Name+"="+value)
	}
	if spec.Command != nil {
		c.argv = nil
	}
	for _, arg := range slices.Concat(spec.Command, spec.Args) {
		c.argv = append(c.argv, reference.ReplaceAllStringFunc(arg, func(name string) string {
			if values[name] == "" {
				k.t.Fatalf("%s has no value", name)
			}
			return values[name]
		}))
	}
	for _, m := range spec.VolumeMounts {
		c.mount(p.volumes[m.Name], m.MountPath, m.ReadOnly)
	}
	return c
}

func (p *pod) probe(probe probe) error {
	for _, port := range p.spec.Containers[0].Ports {
		if get := probe.HTTPGet; port.Name == get.Port {
			_, err := p.network.get(fmt.Sprintf("%s://%s:%d%s", get.Scheme, p.address, port.ContainerPort, get.Path), probe.TimeoutSeconds)
			return err
		}
	}
	return fmt.Errorf("no port is named %q", probe.HTTPGet.Port)
}

func (p *pod) await(probe probe) { until(p.t, func() error { return p.probe(probe) }) }
