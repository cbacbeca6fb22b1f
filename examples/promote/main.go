// Command promote evaluates two models on shards, and promotes the one that is good enough. It runs on a
// cluster of its own with three worker processes, and kills one of those and the leader on the way.
// pipeline.go is the part to copy.
//
//	go run ./examples/promote -trace promote.trace.json
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/tensor"
)

type demonstration struct {
	shards    int
	shardTime time.Duration
	tracePath string
	out       io.Writer

	nodes *scratch.Cluster
}

func main() {
	d := demonstration{out: os.Stdout}
	flag.IntVar(&d.shards, "shards", 16, "how many shards to evaluate each model on")
	flag.DurationVar(&d.shardTime, "shard-time", 300*time.Millisecond, "how long a shard takes")
	flag.StringVar(&d.tracePath, "trace", "", "write the first model's trace, for Perfetto, to this `file`")
	name := flag.String("worker", "", "run as the worker of this name; set by the example itself")
	endpoints := flag.String("endpoints", "", "the nodes, for a worker")
	flag.Parse()
	if d.shards < 2 {
		log.Fatal("-shards must be at least 2")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *name == "" {
		err = d.run(ctx)
	} else {
		err = withClient(strings.Split(*endpoints, ","), func(c *client.Client) error { return worker{c, *name, d.shardTime}.serve(ctx) })
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func withClient(endpoints []string, use func(*client.Client) error) error {
	c, err := client.New(endpoints)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}

func (d demonstration) run(ctx context.Context) (err error) {
	if d.nodes, err = scratch.Start(ctx, 3); err != nil {
		return err
	}
	defer d.nodes.Close()
	return withClient(d.nodes.Endpoints(), func(c *client.Client) error {
		if err := c.AddFunction(ctx, function, pipeline(d.shards)); err != nil {
			return err
		}
		all, running := errgroup.WithContext(ctx)
		all.Go(func() error { return d.coordinate(running, c, all) })
		return all.Wait()
	})
}

// work runs a worker as a process, which is killed when ctx ends.
func (d demonstration) work(ctx context.Context, name string, shardTime time.Duration) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, self, "-worker", name, "-shard-time", shardTime.String(), "-endpoints", strings.Join(d.nodes.Endpoints(), ","))
	process.Stderr = os.Stderr
	if err := process.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("worker %s: %w", name, err)
	}
	return nil
}

func (d demonstration) coordinate(ctx context.Context, c *client.Client, workers *errgroup.Group) error {
	for i, m := range candidates {
		step, err := m.start(ctx, c)
		if err == nil && i == 0 {
			err = d.harass(ctx, step, workers)
		}
		if err == nil {
			err = step.Wait(ctx)
		}
		if err == nil {
			err = d.report(ctx, step, i == 0)
		}
		if err == nil {
			err = step.Delete(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := announce(ctx, c, ""); err != nil {
		return err
	}
	inService, err := c.Variable(serving).Read(ctx)
	if err != nil {
		return err
	}
	name, err := tensor.ToScalar[string](inService.Value)
	fmt.Fprintln(d.out, "in service:", name)
	return err
}

// harass starts the workers, and kills one and the leader while that worker is stuck in a shard.
func (d demonstration) harass(ctx context.Context, step *client.Graph, workers *errgroup.Group) error {
	life, kill := context.WithCancel(ctx)
	defer kill()
	workers.Go(func() error { return d.work(life, "doomed", time.Hour) })
	if err := awaitProgress(ctx, step, func(g client.GraphInfo) bool { return g.Started > 0 }); err != nil {
		return err
	}
	for _, name := range []string{"first", "second"} {
		workers.Go(func() error { return d.work(ctx, name, d.shardTime) })
	}
	if err := awaitProgress(ctx, step, func(g client.GraphInfo) bool { return g.Completed >= d.shards/2 }); err != nil {
		return err
	}
	leader, err := d.nodes.Leader(ctx)
	if err == nil {
		fmt.Fprintf(d.out, "killing worker doomed, and the leader, %s\n", leader.ID)
		leader.Kill()
	}
	return err
}

func awaitProgress(ctx context.Context, step *client.Graph, reached func(client.GraphInfo) bool) error {
	for info, err := range step.Watch(ctx) {
		if err != nil || reached(info) {
			return err
		}
	}
	return nil
}

func (d demonstration) report(ctx context.Context, step *client.Graph, traced bool) error {
	completions := 0
	for event, err := range step.Events(ctx) {
		switch {
		case err != nil:
			return err
		case event.Kind == client.GraphEventCompleted:
			completions++
		default:
			fmt.Fprintf(d.out, "%s was offered again after worker %s: %s\n", event.Node, event.Worker, event.Message)
		}
	}
	node, err := step.Node(ctx, "verdict")
	if err != nil {
		return err
	}
	verdict, err := tensor.ToScalar[string](node.Values[0])
	fmt.Fprintf(d.out, "%s: %s, after %d completions\n", step.Name(), verdict, completions)
	if err != nil || !traced || d.tracePath == "" {
		return err
	}
	var trace bytes.Buffer
	return errors.Join(step.WriteTrace(ctx, &trace), os.WriteFile(d.tracePath, trace.Bytes(), 0o644))
}
