package client

import (
	"context"
	"errors"
	"os"
	"strconv"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Unfenced lets a process under "dfnode run" write to its job after its generation is over. By default,
// writes to the job that DFNODE_JOB names fail with [ErrStaleGeneration] once DFNODE_GENERATION is
// over, so that a task which was replaced cannot undo its successor's work.
func Unfenced() Option { return func(s *settings) { s.unfenced = true } }

// fence is the generation that this process was started in. The zero value fences nothing.
type fence struct {
	job        string
	generation uint64
}

func fenceFromEnv() (fence, error) {
	job, text := os.Getenv("DFNODE_JOB"), os.Getenv("DFNODE_GENERATION")
	if job == "" || text == "" {
		return fence{}, nil
	}
	generation, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return fence{}, fault.Invalid.Errorf("DFNODE_GENERATION is %.40q, which is not the number of a generation", text)
	}
	return fence{job, generation}, nil
}

func (f fence) covers(job string) bool { return f.generation != 0 && job == f.job }

// store returns the ID under which to write to a store. That of a generation is fenced as it is.
func (f fence) store(id *pb.StoreID) *pb.StoreID {
	if !f.covers(id.GetJob()) || id.GetGeneration() != 0 {
		return id
	}
	return &pb.StoreID{Job: f.job, Generation: f.generation, JobWide: true}
}

// checkFence goes before a write whose request cannot name a generation. A job that has ended has no
// successor to protect, so that is left to the write.
func (c *Client) checkFence(ctx context.Context, job string) error {
	if !c.fence.covers(job) || caller.Resumes(ctx) {
		return nil
	}
	if _, err := c.Job(job).Store(c.fence.generation).Len(ctx); !errors.Is(err, ErrJobEnded) {
		return err
	}
	return nil
}
