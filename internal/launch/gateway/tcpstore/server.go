// Package tcpstore serves the protocol of PyTorch's TCPStore, from the store of a job or from memory.
//
// The client never dials again, so a Server stalls for as long as the cluster is away. The protocol
// has no reply for an error: as PyTorch's own server does, this one then hangs up, and logs why.
package tcpstore

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/gateway/merge"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

const (
	// maxPipelineBytes bounds the writes that the cluster has not yet answered, each counted with
	// writeOverhead more. Beyond it the server stops reading.
	maxPipelineBytes = 64 << 20
	writeOverhead    = 4 << 10
	// acceptPause gives a process that is out of file descriptors time to free some.
	acceptPause = 100 * time.Millisecond
)

// Server is safe for concurrent use.
type Server struct {
	store *client.Store
	// workers and agents are nil for the store of a generation, which has one run.
	workers, agents *run
	logger          *slog.Logger
	pipeline        *semaphore.Weighted
	reads           merge.Group[readKey, []client.StoreEntry]
	polled          sync.Map // the set of keys for which a watch is parked

	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup
}

// New returns a server for the store of a generation. With zero it serves that of the whole job,
// and removes the keys that PyTorch's last run left there when the next one begins.
func New(c *client.Client, job string, generation uint64, logger *slog.Logger) *Server {
	s := &Server{store: c.Job(job).Store(generation), logger: logger, pipeline: semaphore.NewWeighted(maxPipelineBytes)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if generation == 0 {
		s.workers, s.agents = newRun(s.store, "workers", keyPrefix), newRun(s.store, "agents", agentPrefix)
	}
	return s
}

// Serve takes over a listener, and returns at once. What its clients do is recorded in process.
func (s *Server) Serve(listener net.Listener, process *activity.Process) {
	s.serving.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close()
	})
	s.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.logger.Warn("cannot accept a TCPStore client", "error", err)
				time.Sleep(acceptPause)
			default:
				s.serving.Go(func() { s.serve(conn, process) })
			}
		}
	})
}

// Close hangs up on every client.
func (s *Server) Close() {
	s.stop()
	s.serving.Wait()
}

// readKey tells apart the reads of one key that may not be merged.
type readKey struct {
	op  opcode
	key string
}

// read sees every write that this server has started. Equal opcodes must come with equal options.
func (s *Server) read(ctx context.Context, op opcode, keys []string, options ...client.ReadOption) ([]client.StoreEntry, error) {
	read := func(ctx context.Context) ([]client.StoreEntry, error) {
		return s.store.Read(ctx, storeKeys(keys), options...)
	}
	if len(keys) != 1 {
		return read(ctx)
	}
	return s.reads.Do(ctx, readKey{op, keys[0]}, read)
}
