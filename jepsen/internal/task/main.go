// Command task is a member of a job, for the jobs workload to kill and freeze. It prints what it
// learns as lines of a history, and ends when its standard input does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/worker"
)

const stepInterval = 200 * time.Millisecond

func main() {
	var config worker.Config
	endpoints := flag.String("endpoints", "", "the nodes")
	flag.StringVar(&config.Job, "job", "", "the job")
	flag.StringVar(&config.Task.Name, "name", "", "the task's name")
	flag.StringVar(&config.GossipListen, "gossip", "", "the address to gossip on; none sends heartbeats")
	flag.Parse()
	config.HeartbeatsOnly = config.GossipListen == ""
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	err := take(context.Background(), strings.Split(*endpoints, ","), config)
	if !errors.Is(err, client.ErrEvicted) {
		log.Fatal(err)
	}
	tell(check.Evicted, check.TaskNews{Reason: err.Error()})
}

// take takes part in one generation after another.
func take(ctx context.Context, endpoints []string, config worker.Config) error {
	c, err := client.New(endpoints, client.WithCredentials(client.CredentialsFromEnv()), client.WithDialOptions(faulthook.DialOptions()...))
	if err != nil {
		return err
	}
	task, err := worker.Join(ctx, c, config)
	if err != nil {
		return err
	}
	for {
		g, err := task.Next(ctx)
		if err != nil {
			return err
		}
		// Only the cluster may end a wait, so the generation's context is not used.
		if err := work(ctx, g); !errors.Is(err, client.ErrStaleGeneration) && !errors.Is(err, client.ErrMemberDied) {
			return err
		}
	}
}

// work gathers the members' ranks again and again, until the generation is over.
func work(ctx context.Context, g *worker.Generation) error {
	roster, err := g.Roster(ctx)
	if err != nil {
		return err
	}
	news := check.TaskNews{Generation: g.Generation, Rank: g.World.Rank, Size: g.World.Size}
	for _, member := range roster.Members {
		news.Members = append(news.Members, member.Name)
	}
	tell(check.SawRoster, news)
	for ; ; time.Sleep(stepInterval) {
		parties, err := g.SyncPoint("step").Gather(ctx, g.Task().Name(), []byte(strconv.Itoa(g.World.Rank)))
		if err != nil {
			return err
		}
		slices.SortFunc(parties, func(a, b client.Party) int { return slices.Compare(a.Value, b.Value) })
		news.Members = nil
		for _, party := range parties {
			news.Members = append(news.Members, party.ID)
		}
		tell(check.Synced, news)
	}
}

func tell(kind string, news check.TaskNews) {
	fmt.Printf("%s\n", history.Encode(history.Op{Kind: kind, Output: history.Encode(news)}))
}
