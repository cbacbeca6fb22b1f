// Command join shows two producers and a consumer that meet at a barrier. One producer has the
// features of each sample and the other its label; they send them in opposite orders, and the
// consumer gets whole samples.
//
//	go run ./cmd/dfnode dev    # in another terminal
//	go run ./examples/join
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

// The components of the barrier.
const (
	features = iota
	label
)

const batchSize = 4

func main() {
	endpoints := flag.String("endpoints", cmp.Or(os.Getenv("DFNODE_ENDPOINTS"), "127.0.0.1:7400"), "addresses of nodes, separated by commas")
	samples := flag.Int("samples", 10, "how many samples to join")
	timeout := flag.Duration("timeout", 30*time.Second, "when to give up")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	err := run(ctx, strings.Split(*endpoints, ","), *samples, os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, endpoints []string, samples int, out io.Writer) error {
	c, err := client.New(endpoints, client.WithCredentials(client.CredentialsFromEnv()), client.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer c.Close()
	b, err := c.CreateBarrier(ctx, "join-"+rand.Text(), []tensor.Spec{
		features: {DType: tensor.Float32, Shape: tensor.Shape{2}},
		label:    {DType: tensor.String},
	})
	if err != nil {
		return err
	}

	// Each of these could be a process on another host, with a client of its own.
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return produce(groupCtx, b, samples) })
	group.Go(func() error { return consume(groupCtx, b, out) })
	return cmp.Or(group.Wait(), b.Delete(ctx))
}

// produce runs both producers, then closes the barrier, which lets the consumer finish.
func produce(ctx context.Context, b *client.Barrier, samples int) error {
	insert := func(component, sample int, value tensor.Tensor) error {
		return b.Insert(ctx, component, []string{fmt.Sprint("sample-", sample)}, []tensor.Tensor{value})
	}
	var producers errgroup.Group
	producers.Go(func() (err error) {
		for i := 0; i < samples && err == nil; i++ {
			err = insert(features, i, tensor.Vector([]float32{float32(i), float32(i * i)}))
		}
		return err
	})
	producers.Go(func() (err error) {
		for i := samples - 1; i >= 0 && err == nil; i-- {
			err = insert(label, i, tensor.Scalar([]string{"even", "odd"}[i%2]))
		}
		return err
	})
	if err := producers.Wait(); err != nil {
		return err
	}
	return b.Close(ctx)
}

func consume(ctx context.Context, b *client.Barrier, out io.Writer) error {
	for batch, err := range b.Batches(ctx, batchSize) {
		if err != nil {
			return err
		}
		for _, tuple := range batch.Tuples {
			x, xErr := tensor.ToSlice[float32](tuple.Values[features])
			y, yErr := tensor.ToScalar[string](tuple.Values[label])
			if err := cmp.Or(xErr, yErr); err != nil {
				return err
			}
			fmt.Fprintln(out, tuple.Key, x, y)
		}
	}
	return nil
}
