package nemesis

import (
	"context"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
)

// jumpClocks moves the monotonic clock, which never goes back.
func jumpClocks(t *turn) error {
	sizes := []time.Duration{3 * time.Second, time.Minute, 20 * time.Minute, 24 * time.Hour}
	for range 3 {
		victims, size := some(t), sizes[t.random.IntN(len(sizes))]
		t.note("%v ahead by %v", victims, size)
		if err := t.adjust(victims, func(s *control.Settings) { s.ClockAhead += size }); err != nil {
			return err
		}
		t.sleep(t.length / 6)
	}
	return nil
}

func transfer(t *turn) error {
	asked, done := 0, 0
	defer func() { t.note("%d of %d transfers succeeded", done, asked) }()
	return t.repeat(func() error {
		if asked++; t.askTransfer(anyNode(t), anyNode(t)) == nil {
			done++
		}
		t.sleep(between(t.random, 50*time.Millisecond, 500*time.Millisecond))
		return nil
	})
}

func (t *turn) askTransfer(through, successor group) error {
	ctx, cancel := context.WithTimeout(t.ctx, 4*t.ElectionTimeout)
	defer cancel()
	_, err := through[0].Admin.TransferLeader(ctx, &pb.TransferLeaderRequest{Id: successor[0].ID})
	return err
}
