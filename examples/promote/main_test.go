package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// TestMain lets the test binary be a worker, as the example starts itself for those.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-worker") {
		main()
		return
	}
	m.Run()
}

func TestTheGoodModelIsPromotedThoughAWorkerAndTheLeaderDie(t *testing.T) {
	var out strings.Builder
	d := demonstration{shards: 8, shardTime: 20 * time.Millisecond, tracePath: filepath.Join(t.TempDir(), "trace.json"), out: &out}
	if err := d.run(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{
		"shard-0 was offered again after worker doomed", "good-model: promoted at accuracy 0.96, after 12 completions",
		"poor-model: rejected at accuracy 0.80, after 12 completions", "in service: good-model",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
	if trace, err := os.ReadFile(d.tracePath); err != nil || !json.Valid(trace) {
		t.Errorf("the trace is %q, %v", trace, err)
	}
}

func TestAWorkerThatMissedAStepJoinsTheNext(t *testing.T) {
	c, ctx := testcluster.Start(t, 1).Client(t), testcluster.Context(t)
	if err := c.AddFunction(ctx, function, pipeline(2)); err != nil {
		t.Fatal(err)
	}
	missed, err := candidates[0].start(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	deleted, served := missed.Delete(ctx), make(chan error, 1)
	go func() { served <- worker{c, "late", 0}.serve(ctx) }()
	next, err := candidates[1].start(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(deleted, next.Wait(ctx), announce(ctx, c, ""), <-served); err != nil {
		t.Fatal(err)
	}
}
