package worker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/worker"
)

func Example() {
	ctx := context.Background()
	c, err := client.New([]string{"127.0.0.1:7400"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	task, err := worker.Join(ctx, c, worker.Config{Job: "train", Spec: client.JobSpec{MinSize: 4}})
	if err != nil {
		log.Print(err)
		return
	}
	defer task.Close()
	err = task.Run(ctx, func(ctx context.Context, g *worker.Generation) error {
		roster, err := g.Roster(ctx)
		if err != nil {
			return err
		}
		fmt.Println("rank", g.World.Rank, "of", len(roster.Members))
		_, err = g.Sync(ctx, "done")
		return err
	})
	if err != nil {
		log.Print(err)
	}
}
