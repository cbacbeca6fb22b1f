// Command allreduce sums a vector over a ring of processes, step after step. dfnode gives each its rank
// and its neighbour's address; the numbers travel over TCP. Kill one, or a node, and the rest go on.
//
//	go run ./cmd/dfnode dev          # in another terminal
//	go run ./examples/allreduce      # in three more, and a fourth as a spare
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/worker"
)

// vectorLength need not divide by the size of the ring.
const vectorLength = 100_003

var (
	endpoints = flag.String("endpoints", cmp.Or(os.Getenv("DFNODE_ENDPOINTS"), "127.0.0.1:7400"), "addresses of nodes, separated by commas")
	job       = flag.String("job", "allreduce", "the job's name")
	host      = flag.String("host", "127.0.0.1", "where peers and nodes reach this process")
	size      = flag.Int("size", 3, "how many processes form the ring")
	steps     = flag.Int("steps", 60, "how many sums to make")
	pause     = flag.Duration("pause", time.Second, "the time between two steps")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	c, err := client.New(strings.Split(*endpoints, ","), client.WithCredentials(client.CredentialsFromEnv()))
	if err != nil {
		return err
	}
	defer c.Close()
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, "0"))
	if err != nil {
		return err
	}
	defer listener.Close()
	task, err := worker.Join(ctx, c, worker.Config{
		Job: *job, Spec: client.JobSpec{MinSize: *size},
		Task: client.TaskSpec{Addresses: []string{listener.Addr().String()}}, GossipListen: *host,
	})
	if err != nil {
		return err
	}
	defer task.Close()
	return task.Run(ctx, func(ctx context.Context, g *worker.Generation) error {
		r, err := connect(ctx, g, listener.(*net.TCPListener))
		if err != nil {
			return err
		}
		defer r.close()
		return train(ctx, g, r)
	})
}

// train goes on from the step that the job's store holds, which stands in for a checkpoint.
func train(ctx context.Context, g *worker.Generation, r *ring) error {
	progress := g.Store().JobWide()
	done, err := progress.Add(ctx, "steps", 0)
	if err != nil {
		return err
	}
	if _, err := g.Sync(ctx, "resumed"); err != nil {
		return err
	}
	for step := done + 1; step <= int64(*steps); step++ {
		vector := make([]int64, vectorLength)
		for i := range vector {
			vector[i] = step * int64(r.rank+1) * int64(i)
		}
		if err := r.allReduce(vector); err != nil {
			return err
		}
		var total int64
		for _, element := range vector {
			total += element
		}
		fmt.Printf("generation %d rank %d step %d total %d\n", g.Generation, r.rank, step, total)
		if r.rank == 0 {
			if err := progress.Set(ctx, "steps", strconv.AppendInt(nil, step, 10)); err != nil {
				return err
			}
		}
		time.Sleep(*pause)
	}
	return nil
}
