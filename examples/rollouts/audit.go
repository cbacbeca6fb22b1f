package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/client"
)

// What the learners write in their journal, before and after they acknowledge a batch.
const (
	trained      = "trained"
	acknowledged = "acknowledged"
)

func (p pipeline) journalPath() string { return filepath.Join(p.dir, "journal") }

// journal appends a line in one write, so the learners' lines do not mix.
func (p pipeline) journal(event string, batch client.Batch) error {
	file, err := os.OpenFile(p.journalPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	line := []string{"\n" + event}
	for _, tuple := range batch.Tuples {
		line = append(line, tuple.Key)
	}
	_, err = file.WriteString(strings.Join(line, " ") + " end")
	return errors.Join(err, file.Close())
}

// readJournal counts each event by key. It leaves out a line that a kill cut short.
func (p pipeline) readJournal() (map[string]map[string]int, error) {
	text, err := os.ReadFile(p.journalPath())
	counts := map[string]map[string]int{trained: {}, acknowledged: {}}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[len(fields)-1] == "end" {
			for _, key := range fields[1 : len(fields)-1] {
				counts[fields[0]][key]++
			}
		}
	}
	return counts, err
}

// audit accounts for every rollout. A learner may die between its acknowledgement and the note of it,
// so the journal shows that none was acknowledged twice, and the barrier's count that none was missed.
func (p pipeline) audit(ctx context.Context, out io.Writer) error {
	info, infoErr := p.barrier.Info(ctx)
	aside, asideErr := p.barrier.TakeSetAside(ctx, p.rollouts)
	counts, journalErr := p.readJournal()
	if err := errors.Join(infoErr, asideErr, journalErr); err != nil {
		return err
	}
	isAside := map[string]bool{}
	for _, tuple := range aside {
		isAside[tuple.Key] = true
	}
	var unrewarded int64
	for id := range p.rollouts {
		switch key := strconv.Itoa(id); {
		case counts[acknowledged][key] > 1:
			return fmt.Errorf("rollout %d was acknowledged twice", id)
		case isUnrewarded(id):
			unrewarded++
		case isPoison(id) && !isAside[key]:
			return fmt.Errorf("rollout %d is poison, but was not set aside", id)
		case !isAside[key] && counts[trained][key] == 0:
			return fmt.Errorf("rollout %d was lost", id)
		}
	}
	total := info.Acknowledged + info.Expired + int64(len(aside))
	fmt.Fprintf(out, "%d acknowledged + %d expired + %d set aside = %d rollouts\n", info.Acknowledged, info.Expired, len(aside), total)
	if total != int64(p.rollouts) || info.Expired != unrewarded {
		return fmt.Errorf("there were %d rollouts, %d of them without a reward", p.rollouts, unrewarded)
	}
	return nil
}
