package client_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

// Two components meet by key. `dfnode dev` serves these addresses.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.New([]string{"127.0.0.1:7400", "127.0.0.1:7410", "127.0.0.1:7420"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	b, err := c.CreateBarrier(ctx, "samples", []tensor.Spec{
		{DType: tensor.Float32, Shape: tensor.Shape{2}},
		{DType: tensor.String},
	})
	if err != nil {
		panic(err)
	}
	if err := b.Insert(ctx, 0, []string{"a"}, []tensor.Tensor{tensor.Vector([]float32{0.5, 1.5})}); err != nil {
		panic(err)
	}
	if err := b.Insert(ctx, 1, []string{"a"}, []tensor.Tensor{tensor.Scalar("cat")}); err != nil {
		panic(err)
	}

	batch, err := b.Take(ctx, 1)
	if err != nil {
		panic(err)
	}
	features, err := tensor.ToSlice[float32](batch.Tuples[0].Values[0])
	fmt.Println(batch.Tuples[0].Key, features, err)
}

// A consumer that loses nothing: if it dies, its batch goes to another when the lease runs out.
func ExampleBarrier_Batches() {
	ctx := context.Background()
	c, err := client.New([]string{"127.0.0.1:7400"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	for batch, err := range c.Barrier("samples").Batches(ctx, 256, client.WithLease(time.Minute), client.WithMaxWait(time.Second)) {
		if err != nil {
			panic(err)
		}
		for _, tuple := range batch.Tuples {
			fmt.Println(tuple.Key, "on delivery", tuple.Deliveries)
		}
		if err := batch.Lease.Ack(ctx); err != nil {
			fmt.Println("the batch may be delivered again:", err)
		}
	}
}

// Which producer is behind?
func ExampleBarrier_Incomplete() {
	c, err := client.New([]string{"127.0.0.1:7400"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	for key, err := range c.Barrier("samples").Incomplete(context.Background()) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%q has lacked components %v for %v\n", key.Key, key.Missing, key.Age)
	}
}
