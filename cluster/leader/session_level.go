package leader

import (
	"errors"
	"fmt"
	"sync"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// levelCheck keeps out of the log the writes of a session that the cluster's format level does not cover.
// Such a write must still use up its number, so it is logged as withdrawn, and its reply is put right.
type levelCheck struct {
	machine *fsm.Machine
	// holdback says which members keep the level from rising.
	holdback func() string

	mu      sync.Mutex
	refused map[uint64]error // by number
}

func (c *levelCheck) withdrawUncovered(writes []*pb.Call) {
	for i, call := range writes {
		if call.Withdraw {
			continue
		}
		if refusal := c.machine.CheckWrite(call); refusal != nil {
			writes[i] = &pb.Call{Number: call.Number, Withdraw: true}
			c.note(call.Number, refusal)
		}
	}
}

func (c *levelCheck) note(number uint64, refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refused) < wire.MaxOpenCalls { // only a client that breaks the protocol has more
		put(&c.refused, number, refusal)
	}
}

// explain returns the reply that the client is to get.
func (c *levelCheck) explain(o outgoing) fsm.Reply {
	err := o.reply.Err()
	if err == nil {
		return o.reply
	}
	if !o.read && fault.Withdrawn.Has(err) {
		err = c.take(o.number)
	}
	refusal, uncovered := errors.AsType[*fsm.NotCovered](err)
	if !uncovered {
		return o.reply
	}
	if holdback := c.holdback(); holdback != "" && refusal.Needs != wire.UnknownLevel {
		err = fmt.Errorf("%w: %s", err, holdback)
	}
	return fsm.Failure(err)
}

func (c *levelCheck) take(number uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.refused, number)
	return c.refused[number]
}
