package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestGraphs(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	for name, test := range map[string]func(*testing.T, *client.Client){
		"a loop of steps":            testALoopOfSteps,
		"work keeps and retries":     testWorkKeepsItsClaimsAndRetries,
		"a failure stops the others": testAFailureStopsTheOtherWorkers,
		"a trace keeps nodes apart":  testATraceKeepsOverlappingNodesApart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// collatzStep halves its argument if that is even, and triples it and adds one otherwise.
func collatzStep(_ context.Context, claim *client.Claim) (result client.GraphResult, err error) {
	switch claim.Node.Op {
	case "argument":
		return client.GraphResult{Values: claim.Arguments}, nil
	case "":
		return result, nil
	}
	n, err := tensor.ToScalar[int64](claim.Inputs[0].Values[0])
	if claim.Node.Op == "parity" {
		return client.GraphResult{Branch: new(int(n % 2))}, err
	}
	next := map[string]int64{"halve": n / 2, "triple": 3*n + 1}[claim.Node.Op]
	return client.GraphResult{Values: []tensor.Tensor{tensor.Scalar(next)}}, err
}

func testALoopOfSteps(t *testing.T, c *client.Client) {
	ctx := testcluster.Context(t)
	err := c.AddFunction(ctx, "collatz", []client.GraphNode{
		{Name: "n", Op: "argument"},
		{Name: "odd", Kind: client.SwitchNode, Inputs: []string{"n"}, Op: "parity"},
		{Name: "half", Inputs: []string{"odd:0"}, Op: "halve"},
		{Name: "more", Inputs: []string{"odd:1"}, Op: "triple"},
		{Name: "next", Kind: client.MergeNode, Inputs: []string{"half", "more"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var seen []int64
	for value := tensor.Scalar(int64(3)); len(seen) < 7; {
		var worker errgroup.Group
		step := c.Graph("collatz/step")
		worker.Go(func() error {
			return errors.Join(step.AwaitStart(ctx), step.Work(ctx, client.ClaimOptions{}, collatzStep))
		})
		_, err := c.StartStep(ctx, step.Name(), "collatz", client.GraphOptions{Arguments: []tensor.Tensor{value}})
		// The key is free in each step, since it went with the one before.
		if err := errors.Join(err, step.Rendezvous().Send(ctx, "key", value), step.Wait(ctx), worker.Wait()); err != nil {
			t.Fatal(err)
		}
		next, err := step.Node(ctx, "next")
		if err := errors.Join(err, step.Delete(ctx)); err != nil {
			t.Fatal(err)
		}
		value = next.Values[0]
		n, _ := tensor.ToScalar[int64](value)
		seen = append(seen, n)
	}
	if got := fmt.Sprint(seen); got != "[10 5 16 8 4 2 1]" {
		t.Error(got)
	}
}

func testWorkKeepsItsClaimsAndRetries(t *testing.T, c *client.Client) {
	ctx := testcluster.Context(t)
	g, err := c.CreateGraph(ctx, "retries", []client.GraphNode{{Name: "slow"}, {Name: "bad", After: []string{"slow"}, Source: "x.go:1"}},
		client.GraphOptions{MaxAttempts: 2})
	if err != nil {
		t.Fatal(err)
	}
	var runs []string
	err = g.Work(ctx, client.ClaimOptions{Lease: 16 * time.Second, Worker: "w"}, func(ctx context.Context, claim *client.Claim) (client.GraphResult, error) {
		if runs = append(runs, claim.Node.Name); claim.Node.Name == "slow" {
			testcluster.Until(t, "the claim lasts beyond its first lease", func() bool {
				status, err := g.Node(ctx, "slow")
				return err != nil || status.Claim == nil || status.Claim.Age+status.Claim.ExpiresIn > claim.Lease+time.Second
			})
			return client.GraphResult{}, nil
		} else if claim.Attempt == 1 {
			return client.GraphResult{}, errors.New("broken")
		}
		return client.GraphResult{Branch: new(1)}, nil
	})
	for _, err := range []error{err, g.Wait(ctx)} {
		if !errors.Is(err, client.ErrGraphFailed) || !strings.Contains(err.Error(), `"x.go:1") failed on worker "w"`) || !strings.Contains(err.Error(), "no switch") {
			t.Errorf("got %v", err)
		}
	}
	if got := fmt.Sprint(runs); got != "[slow bad bad]" {
		t.Error(got)
	}
	if err := g.WriteTrace(ctx, new(bytes.Buffer)); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a trace that was not asked for gives %v", err)
	}
}

func testAFailureStopsTheOtherWorkers(t *testing.T, c *client.Client) {
	ctx := testcluster.Context(t)
	g, err := c.CreateGraph(ctx, "stopped", []client.GraphNode{{Name: "sender"}, {Name: "receiver"}}, client.GraphOptions{})
	if err != nil {
		t.Fatal(err)
	}
	sender, err := g.Claim(ctx, client.ClaimOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var cause error
	err = g.Work(ctx, client.ClaimOptions{Lease: 4 * time.Second}, func(held context.Context, _ *client.Claim) (client.GraphResult, error) {
		failed := sender.Fail(ctx, "broken")
		_, err := g.Rendezvous().Receive(held, "never sent")
		cause = context.Cause(held)
		return client.GraphResult{}, errors.Join(failed, err)
	})
	for _, err := range []error{cause, err, g.Wait(ctx)} {
		if !errors.Is(err, client.ErrGraphFailed) || !strings.Contains(err.Error(), "broken") {
			t.Errorf("got %v", err)
		}
	}
}

func TestWorkWaitsForRoomAndStopsWhenCutOff(t *testing.T) {
	t.Parallel()
	nodes, ctx := testcluster.Start(t, 1), testcluster.Context(t)
	c := nodes.Client(t)
	large := func(bytes int) []tensor.Tensor { return []tensor.Tensor{tensor.Scalar(strings.Repeat("x", bytes))} }
	create := func(name string) *client.Graph {
		g, err := c.CreateGraph(ctx, name, []client.GraphNode{{Name: "a"}}, client.GraphOptions{MaxAttempts: 1, Arguments: large(5000)})
		if err != nil {
			t.Fatal(err)
		}
		return g
	}
	full, oversized, cutOff := create("full"), create("oversized"), create("cut-off")
	var freeing errgroup.Group
	fillForAWhile := func() error {
		err := c.SetLimits(ctx, client.Limits{StateBytes: 1})
		freeing.Go(func() error {
			time.Sleep(300 * time.Millisecond) // long enough to be refused; the outcome is the same if not
			return c.SetLimits(ctx, client.Limits{StateBytes: 1 << 30})
		})
		return err
	}
	err := errors.Join(fillForAWhile(), full.Work(ctx, client.ClaimOptions{}, func(context.Context, *client.Claim) (client.GraphResult, error) {
		return client.GraphResult{Values: large(10)}, fillForAWhile()
	}), freeing.Wait())
	if err != nil {
		t.Errorf("in a cluster that was full for a while: %v", err)
	}
	err = oversized.Work(ctx, client.ClaimOptions{}, func(context.Context, *client.Claim) (client.GraphResult, error) {
		return client.GraphResult{Values: large(70_000)}, nil
	})
	if !errors.Is(err, client.ErrGraphFailed) {
		t.Errorf("with a result that never fits: %v", err)
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	var cause error
	_ = cutOff.Work(working, client.ClaimOptions{Lease: 3 * time.Second}, func(held context.Context, _ *client.Claim) (client.GraphResult, error) {
		nodes.Stop(0)
		<-held.Done()
		cause = context.Cause(held)
		stop()
		return client.GraphResult{}, cause
	})
	if !errors.Is(cause, client.ErrLeaseLost) {
		t.Errorf("without a cluster, the work ended with %v", cause)
	}
}

func testATraceKeepsOverlappingNodesApart(t *testing.T, c *client.Client) {
	ctx := testcluster.Context(t)
	const odd = `"</script>\`
	g, err := c.CreateGraph(ctx, "traced", []client.GraphNode{{Name: "a"}, {Name: "b"}, {Name: odd, After: []string{"a", "b"}}},
		client.GraphOptions{RecordMetadata: true, LogPlacement: true})
	if err != nil {
		t.Fatal(err)
	}
	as := client.ClaimOptions{Worker: "w"}
	a, errA := g.Claim(ctx, as)
	b, errB := g.Claim(ctx, as)
	if err := errors.Join(errA, errB); err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	var trace struct {
		TraceEvents []struct {
			Name, Ph string
			Pid, Tid int
		}
		Metadata struct{ Nodes []client.GraphNode }
	}
	err = errors.Join(a.Complete(ctx, client.GraphResult{}), b.Complete(ctx, client.GraphResult{}), g.Work(ctx, as, collatzStep),
		g.WriteTrace(ctx, &text), json.Unmarshal(text.Bytes(), &trace))
	if got := fmt.Sprint(trace.TraceEvents); err != nil || len(trace.Metadata.Nodes) != 3 || got != "[{process_name M 1 0} {a X 1 1} {b X 1 2} {"+odd+" X 1 1}]" {
		t.Errorf("%v: %s", err, &text)
	}
}

// BenchmarkGraph runs layers of a hundred nodes, each with two inputs, on three nodes and 64 workers.
func BenchmarkGraph(b *testing.B) {
	const width, workers = 100, 64
	c, ctx := testcluster.Start(b, 3).Client(b), b.Context()
	run := func(ctx context.Context, claim *client.Claim) (client.GraphResult, error) {
		return client.GraphResult{Values: []tensor.Tensor{tensor.Scalar(claim.Token)}}, ctx.Err()
	}
	for _, count := range []int{10_000, 100_000} {
		nodes := make([]client.GraphNode, count)
		for i := range nodes {
			if nodes[i].Name = fmt.Sprint("n", i); i >= width {
				nodes[i].Inputs = []string{nodes[i-width].Name, nodes[i-width-i%width+(i+1)%width].Name}
			}
		}
		b.Run(fmt.Sprint("nodes=", count), func(b *testing.B) {
			for b.Loop() {
				g, err := c.CreateGraph(ctx, "layers", nodes, client.GraphOptions{})
				if err != nil {
					b.Fatal(err)
				}
				var all errgroup.Group
				for range workers {
					all.Go(func() error { return g.Work(ctx, client.ClaimOptions{}, run) })
				}
				if err := errors.Join(all.Wait(), g.Wait(ctx), g.Delete(ctx)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/node")
		})
	}
}
