package main

import (
	"context"
	"encoding/binary"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/worker"
)

// ring is a member's links to its two neighbours. They break when the generation ends.
type ring struct {
	rank, size     int
	next, previous net.Conn
}

func connect(ctx context.Context, g *worker.Generation, listener *net.TCPListener) (*ring, error) {
	// Nobody dials while a neighbour may still be accepting for the generation before.
	if _, err := g.Sync(ctx, "listening"); err != nil {
		return nil, err
	}
	roster, err := g.Roster(ctx)
	if err != nil {
		return nil, err
	}
	r := &ring{rank: g.World.Rank, size: g.World.Size}
	neighbour := roster.Members[(r.rank+1)%r.size]
	if r.next, err = new(net.Dialer).DialContext(ctx, "tcp", neighbour.Addresses[0]); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = r.next.Close() })
	if err := binary.Write(r.next, binary.LittleEndian, g.Generation); err != nil {
		return nil, err
	}
	r.previous, err = accept(ctx, listener, g.Generation)
	return r, err
}

// accept passes over the connections that earlier generations left behind.
func accept(ctx context.Context, listener *net.TCPListener, generation uint64) (net.Conn, error) {
	for ctx.Err() == nil {
		_ = listener.SetDeadline(time.Now().Add(100 * time.Millisecond))
		conn, err := listener.Accept()
		if err != nil {
			continue
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		var theirs uint64
		if binary.Read(conn, binary.LittleEndian, &theirs) == nil && theirs == generation {
			return conn, nil
		}
	}
	return nil, context.Cause(ctx)
}

func (r *ring) close() { _, _ = r.next.Close(), r.previous.Close() }

// allReduce replaces the vector with the sum of every member's. Each chunk goes round once to be
// summed, and once more to be shared.
func (r *ring) allReduce(vector []int64) error {
	chunk := func(n int) []int64 {
		n = (n%r.size + r.size) % r.size
		return vector[n*len(vector)/r.size : (n+1)*len(vector)/r.size]
	}
	for hop := range 2 * (r.size - 1) {
		into := chunk(r.rank - hop - 1)
		received := make([]int64, len(into))
		var both errgroup.Group
		both.Go(func() error { return binary.Write(r.next, binary.LittleEndian, chunk(r.rank-hop)) })
		both.Go(func() error { return binary.Read(r.previous, binary.LittleEndian, received) })
		if err := both.Wait(); err != nil {
			return err
		}
		if hop >= r.size-1 {
			clear(into)
		}
		for i, element := range received {
			into[i] += element
		}
	}
	return nil
}
