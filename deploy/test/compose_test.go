//go:build deploy

package test

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

type composeService struct {
	Command         []string
	Environment     map[string]string
	StopGracePeriod string `json:"stop_grace_period"`
	Healthcheck     struct{ Test []string }
	Volumes         []struct {
		Source, Target string
		ReadOnly       bool `json:"read_only"`
		Volume         struct{ Subpath string }
	}
}

// project does what Docker would with the services of the Compose file.
type project struct {
	*network
	services map[string]composeService
	volumes  map[string]string
}

func (p project) container(name string, args ...string) container {
	service := p.services[name]
	if args == nil {
		args = service.Command
	}
	c := imageContainer(p.t, args...)
	for variable, value := range service.Environment {
		c.env = append(c.env, variable+"="+value)
	}
	for _, v := range service.Volumes {
		if p.volumes[v.Source] == "" { // a new volume starts as what the image has there
			p.volumes[v.Source] = filepath.Join(p.t.TempDir(), v.Source)
			run(p.t, "cp", "--archive", c.files+v.Target, p.volumes[v.Source])
		}
		c.mount(filepath.Join(p.volumes[v.Source], v.Volume.Subpath), v.Target, v.ReadOnly)
	}
	return c
}

func (p project) healthCheck(h host) *exec.Cmd {
	c := p.container(h.name)
	c.argv = p.services[h.name].Healthcheck.Test[1:] // after CMD
	return h.command(c)
}

// up starts every node on a new address, and returns once all are healthy.
func (p project) up() (down func()) {
	succeed(p.t, p.plug("certs").command(p.container("certs")))
	hosts := []host{p.plug("n1"), p.plug("n2"), p.plug("n3")}
	nodes := []*process{hosts[0].start(p.container("n1"))}
	contains(p.t, start(p.t, "the check of a lone node", p.healthCheck(hosts[0])).exits(6, patience), "is not ready")
	nodes = append(nodes, hosts[1].start(p.container("n2")), hosts[2].start(p.container("n3")))
	for _, h := range hosts {
		until(p.t, func() error { _, err := output(p.healthCheck(h)); return err })
	}
	return func() {
		for i, node := range nodes {
			grace, err := time.ParseDuration(p.services[hosts[i].name].StopGracePeriod)
			check(p.t, err)
			node.stop(grace)
		}
	}
}

func TestComposeKeepsAJoinAcrossDownAndUp(t *testing.T) {
	t.Parallel()
	config := decode[struct{ Services map[string]composeService }](t,
		run(t, "docker-compose", "--file=../compose/compose.yaml", "--profile=tools", "config", "--format=json"))
	p := project{newNetwork(t), config.Services, map[string]string{}}
	desk := p.plug("admin")
	admin := client(func(args ...string) *exec.Cmd { return desk.command(p.container("admin", args...)) })

	down := p.up()
	admin.beginJoin(t, "pairs")
	authority := read(t, p.volumes["pki"], "node", "ca.crt")
	down()

	p.up()
	if read(t, p.volumes["pki"], "node", "ca.crt") != authority {
		t.Error("the second start replaced the CA")
	}
	admin.finishJoin(t, "pairs")
	admin.take(t, "pairs").tookTheJoin()

	stranger := p.client("n1:7400", filepath.Join(newPKI(t), "admin"))
	contains(t, start(t, "a check with another CA", stranger("ready", "--timeout=2m")).exits(8, patience), "not from a trusted CA")
}
