// Command rollouts runs a reinforcement-learning pipeline on a cluster of its own, while it kills the
// producers, the consumers and the leader, and then accounts for every rollout.
//
// An actor produces rollouts of different lengths, a scorer rewards most of them, and two learners
// consume the pairs. A few rollouts crash whoever reads them. pipeline.go is the part to copy.
//
//	go run ./examples/rollouts
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func main() {
	var p pipeline
	flag.IntVar(&p.rollouts, "rollouts", 100_000, "how many rollouts to produce")
	flag.IntVar(&p.rate, "rate", 2500, "the most rollouts to produce a second")
	role := flag.String("role", "", "run as the actor, the scorer or a learner; set by the example itself")
	endpoints := flag.String("endpoints", "", "the nodes, for a role")
	flag.StringVar(&p.dir, "dir", "", "the shared directory, for a role")
	flag.Parse()
	if p.rollouts < 10*batchSize || p.rate < 1 {
		log.Fatalf("-rollouts must be at least %d, and -rate at least 1", 10*batchSize)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *role == "" {
		err = p.demonstrate(ctx, os.Stdout)
	} else {
		err = p.play(ctx, *role, strings.Split(*endpoints, ","))
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (p pipeline) play(ctx context.Context, role string, endpoints []string) error {
	c, err := client.New(endpoints)
	if err != nil {
		return err
	}
	defer c.Close()
	if p.barrier, err = createBarrier(ctx, c); err != nil {
		return err
	}
	switch role {
	case "actor":
		return p.act(ctx)
	case "scorer":
		return p.score(ctx)
	case "learner":
		return p.learn(ctx)
	}
	return fmt.Errorf("there is no role %q", role)
}

func (p pipeline) demonstrate(ctx context.Context, out io.Writer) error {
	nodes, err := scratch.Start(ctx, 3)
	if err != nil {
		return err
	}
	defer nodes.Close()
	c, err := client.New(nodes.Endpoints())
	if err != nil {
		return err
	}
	defer c.Close()
	if p.barrier, err = createBarrier(ctx, c); err != nil {
		return err
	}
	if p.dir, err = os.MkdirTemp("", "dfnode-rollouts-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)

	roles := &killer{args: []string{
		"-endpoints", strings.Join(nodes.Endpoints(), ","), "-dir", p.dir, "-rollouts", fmt.Sprint(p.rollouts), "-rate", fmt.Sprint(p.rate),
	}}
	all, running := errgroup.WithContext(ctx)
	all.Go(func() error { return p.harass(running, nodes.Cluster, out) })
	all.Go(func() error { return roles.keepRunning(running, "learner") })
	all.Go(func() error { return roles.keepRunning(running, "learner") })
	all.Go(func() error {
		producers, producing := errgroup.WithContext(running)
		producers.Go(func() error { return roles.keepRunning(producing, "actor") })
		producers.Go(func() error { return roles.keepRunning(producing, "scorer") })
		if err := producers.Wait(); err != nil {
			return err
		}
		return p.barrier.Close(running)
	})
	if err := all.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "producers and learners were killed %d times\n", roles.kills.Load())
	return p.audit(ctx, out)
}
