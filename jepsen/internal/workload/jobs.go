package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

const jobSize = 3

// jobRound is a job of real processes, with one spare. Some gossip and some send heartbeats.
type jobRound struct {
	*actor
	tasks []*task
}

type task struct {
	*testbed.Task
	read    int            // bytes of its log
	synced  check.TaskNews // the latest
	evicted bool
}

// playJobs waits for the job to work, kills or freezes a member, and waits for it to work with the spare.
func playJobs(r *round) error {
	j := &jobRound{actor: r.as(0)}
	job, err := j.client.CreateJob(r.ctx, r.name, client.JobSpec{MinSize: jobSize})
	if err != nil {
		return err
	}
	for i := range jobSize + 1 {
		// Gossip notices a death soonest, which suits the last round.
		started, err := r.bed.StartTask(r.name, string(rune('a'+i)), r.last || !j.oneIn(3))
		if err != nil {
			return err
		}
		defer started.Close()
		j.tasks = append(j.tasks, &task{Task: started})
	}
	if err := errors.Join(j.loseMember(), j.listEvicted(job)); err != nil {
		return err
	}
	return job.Delete(r.ctx, client.DeleteJobOptions{Force: true})
}

func (j *jobRound) loseMember() error {
	members, err := j.awaitWork(nil)
	if err != nil {
		return err
	}
	if !j.last {
		wait.For(j.ctx, j.upTo(3*time.Second))
	}
	victim, frozen := members[j.random.IntN(jobSize)], !j.last && j.oneIn(2)
	fault := history.Op{Source: history.Faults, Object: victim.ID, Actor: "task", Kind: "kill-task", Call: j.bed.Recorder.Now(), Outcome: history.OK, Note: victim.ID}
	if frozen {
		fault.Kind, err = "freeze-task", victim.Pause()
	} else {
		victim.Kill()
	}
	if err == nil {
		_, err = j.awaitWork(victim)
	}
	j.bed.Recorder.Add(fault)
	if err != nil || !frozen {
		return err
	}
	if err := victim.Resume(); err != nil {
		return err
	}
	return j.await(victim, func() error {
		if !victim.evicted {
			return fmt.Errorf("%s has thawed, and does not know that it was evicted", victim.ID)
		}
		return nil
	})
}

// awaitWork returns the members once all have passed a sync point of one generation, without the victim.
func (j *jobRound) awaitWork(victim *task) (members []*task, err error) {
	err = j.await(victim, func() error {
		var latest uint64
		for _, t := range j.tasks {
			latest = max(latest, t.synced.Generation)
		}
		members = slices.DeleteFunc(slices.Clone(j.tasks), func(t *task) bool { return t == victim || latest == 0 || t.synced.Generation != latest })
		if len(members) < jobSize {
			return fmt.Errorf("only %d live tasks have passed a sync point of generation %d", len(members), latest)
		}
		return nil
	})
	return members, err
}

// await records the tasks' news until a condition is met, or any but the victim has ended.
func (j *jobRound) await(victim *task, condition func() error) error {
	var ended error
	err := testbed.Poll(j.ctx, func() error {
		for _, t := range j.tasks {
			running := t.Running()
			if j.readNews(t); !running && t != victim {
				ended = fmt.Errorf("%s ended: %s", t.ID, t.LogTail(1))
				return nil
			}
		}
		return condition()
	})
	return errors.Join(ended, err)
}

func (j *jobRound) readNews(t *task) {
	log, _ := os.ReadFile(t.LogPath)
	for line := range bytes.Lines(log[min(t.read, len(log)):]) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			return
		}
		t.read += len(line)
		var op history.Op
		if json.Unmarshal(line, &op) != nil {
			continue // a warning
		}
		j.addNews(t.ID, op.Kind, op.Output)
		if t.evicted = t.evicted || op.Kind == check.Evicted; op.Kind == check.Synced {
			_, t.synced, _ = history.Decode[struct{}, check.TaskNews](op)
		}
	}
}

func (j *jobRound) addNews(task, kind string, news json.RawMessage) {
	j.bed.Recorder.Add(history.Op{Source: j.workload, Object: j.name, Actor: task, Kind: kind, Call: j.bed.Recorder.Now(), Output: news, Outcome: history.OK, Untimed: true})
}

// listEvicted finds the evictions that no task has heard of yet.
func (j *jobRound) listEvicted(job *client.Job) error {
	for info, err := range job.Tasks(j.ctx) {
		if err != nil {
			return err
		}
		if !info.State.Live() {
			j.addNews(info.Name, check.Evicted, history.Encode(check.TaskNews{Reason: info.Reason}))
		}
	}
	return nil
}
