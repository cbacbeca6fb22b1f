package liveness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	simStep    = 50 * time.Millisecond
	simTimeout = 10 * time.Second
	// longTimeout leaves gossip the time to replace heartbeats.
	longTimeout = 30 * time.Second
)

var errNoAnswer = errors.New("no answer")

// simTask is a task as the leader meets it. It is its own gossip name and address.
type simTask struct {
	fsm.LiveTask
	stream   *Stream
	replies  []fsm.Reply // that it has yet to read
	waiting  bool        // for the answer to a heartbeat
	silent   bool        // it sends no more
	port     error
	inPool   bool
	answer   *pb.HeartbeatResponse
	answers  int
	deadline time.Duration // of its suspicion in the log
	evicted  *statepb.Ruling
	diedAt   time.Duration
}

// simulation plays the tasks, the pool and the log around one leader after another, on a clock of its own.
type simulation struct {
	t       *testing.T
	l       *Tracker
	now     time.Duration
	mu      sync.Mutex
	tasks   map[string]*simTask
	rulings int
}

func simulate(t *testing.T, test func(s *simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, tasks: map[string]*simTask{}}
		s.elect()
		test(s)
	})
}

func (s *simulation) Check(_ context.Context, _, name string) error { return s.tasks[name].port }
func (s *simulation) VerdictDelay() time.Duration                   { return 5500 * time.Millisecond }

func (s *simulation) Join(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks[name].inPool = true
	return nil
}

func (s *simulation) Has(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tasks[name].inPool
}

func (s *simulation) elect() {
	s.l = NewTracker(s.t.Context(), s, wait.NewWakeup())
	var live []fsm.LiveTask
	for _, task := range s.tasks {
		if s.connect(task); task.evicted == nil {
			live = append(live, task.LiveTask)
		}
	}
	s.l.Inherit(s.now, live)
}

func (s *simulation) connect(task *simTask) {
	task.replies, task.waiting = nil, false
	task.stream = s.l.Open(s.t.Context(), func(_ uint64, reply fsm.Reply) { task.replies = append(task.replies, reply) })
}

func (s *simulation) join(name string, gossips bool, timeout time.Duration) *simTask {
	task := &simTask{LiveTask: fsm.LiveTask{TaskKey: fsm.TaskKey{Job: "j", Name: name, Incarnation: 1}, Timeout: timeout}}
	if gossips {
		task.GossipAddress, task.GossipName = name, name
	}
	s.tasks[name] = task
	s.connect(task)
	s.l.Committed([]fsm.TaskChange{{LiveTask: task.LiveTask, Live: true}})
	return task
}

func (s *simulation) hangUp(task *simTask) {
	task.silent = true
	task.stream.Close()
}

func (s *simulation) declareDead(task *simTask) {
	task.inPool = false
	s.l.GossipChanged(task.Name, false)
}

func (s *simulation) run(d time.Duration) {
	for end := s.now + d; s.now < end; {
		for _, task := range s.tasks {
			s.converse(task)
		}
		s.now += simStep
		if s.l.Review(s.now) <= s.now {
			s.l.Committed(s.apply(s.l.TakeRulings()))
		}
		synctest.Wait()
	}
}

func (s *simulation) converse(task *simTask) {
	if replies := task.replies; len(replies) > 0 {
		task.replies = nil
		task.waiting, task.answer = false, &pb.HeartbeatResponse{}
		task.answers++
		if err := proto.Unmarshal(replies[0].Encode(0).Response, task.answer); err != nil {
			s.t.Fatal(err)
		}
	}
	if !task.waiting && !task.silent {
		task.waiting = true
		request, _ := proto.Marshal(&pb.HeartbeatRequest{Tasks: []*pb.TaskID{task.Proto()}, Hold: true})
		call := &pb.Call{Number: 1, Method: pb.LivenessService_Heartbeat_FullMethodName, Request: request}
		if err := task.stream.Take(&pb.StreamRequest{Reads: []*pb.Call{call}}); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *simulation) apply(rulings []*statepb.Ruling) (gone []fsm.TaskChange) {
	s.rulings += len(rulings)
	for _, ruling := range rulings {
		switch task := s.tasks[ruling.Task.Name]; ruling.Kind {
		case statepb.Ruling_KIND_SUSPECT:
			if task.deadline == 0 {
				task.deadline = time.Duration(ruling.Deadline)
			}
		case statepb.Ruling_KIND_CLEAR:
			task.deadline = 0
		default:
			task.evicted = ruling
		}
	}
	for _, task := range s.tasks {
		if task.evicted == nil && task.deadline != 0 && task.deadline <= s.now {
			task.evicted = &statepb.Ruling{Accuser: "timer"}
		}
		if task.evicted != nil && task.diedAt == 0 {
			task.diedAt = s.now
			gone = append(gone, fsm.TaskChange{LiveTask: task.LiveTask})
		}
	}
	return gone
}

func (task *simTask) accuser() cause.Code {
	return cause.Code(task.evicted.GetCodedAccuser().GetCode())
}

func (s *simulation) expectEviction(task *simTask, accuser cause.Code, notBefore, within time.Duration) {
	s.t.Helper()
	s.run(notBefore)
	s.expectAlive(task)
	if s.run(within - notBefore); task.accuser() != accuser {
		s.t.Fatalf("after %v, the eviction of %s is %v; want one by %s", within, task.Name, task.evicted, accuser.With())
	}
}

func (s *simulation) expectAlive(tasks ...*simTask) {
	s.t.Helper()
	if i := slices.IndexFunc(tasks, func(task *simTask) bool { return task.evicted != nil }); i >= 0 {
		s.t.Fatalf("%s was evicted: %v", tasks[i].Name, tasks[i].evicted)
	}
}

func TestHealthyTasksWriteNothingToTheLog(t *testing.T) {
	simulate(t, func(s *simulation) {
		beating, gossiping := s.join("a", false, simTimeout), s.join("b", true, simTimeout)
		patient := s.join("c", true, longTimeout)
		s.run(100 * time.Second)
		if s.rulings != 0 || beating.answers < 90 || gossiping.answers > 40 || patient.answers > 2 || !gossiping.answer.Gossiping {
			t.Fatalf("%d rulings, and %d, %d and %d heartbeats", s.rulings, beating.answers, gossiping.answers, patient.answers)
		}
	})
}

func TestSilenceEvictsWithinTheJobsTimeout(t *testing.T) {
	for _, timeout := range []time.Duration{2 * time.Second, simTimeout, time.Minute} {
		simulate(t, func(s *simulation) {
			task := s.join("a", false, timeout)
			s.run(timeout)
			s.hangUp(task)
			s.expectEviction(task, cause.ByHeartbeat, timeout*6/10, timeout*9/10)
		})
	}
}

func TestATimeoutTooShortForGossipKeepsTheHeartbeatsGoing(t *testing.T) {
	simulate(t, func(s *simulation) {
		task := s.join("a", true, 3*time.Second)
		s.run(time.Minute)
		task.silent, task.port = true, errNoAnswer
		s.expectEviction(task, cause.ByHeartbeat, time.Second, 3*time.Second)
	})
}

func TestAKilledTaskIsFoundByItsPort(t *testing.T) {
	simulate(t, func(s *simulation) {
		task := s.join("a", true, simTimeout)
		s.run(5 * time.Second)
		task.port = gossip.ErrRefused
		s.hangUp(task)
		s.expectEviction(task, cause.ByCheck, 500*time.Millisecond, 1500*time.Millisecond)
	})
}

func TestOneVerdictFindsAllThatFrozeTogether(t *testing.T) {
	simulate(t, func(s *simulation) {
		first, second, spared := s.join("a", true, longTimeout), s.join("b", true, longTimeout), s.join("c", true, longTimeout)
		s.run(2 * time.Second)
		first.silent, first.port, second.silent, second.port = true, errNoAnswer, true, errNoAnswer
		s.run(s.VerdictDelay() - 2*simStep)
		s.declareDead(first)
		s.expectEviction(second, cause.ByGossip, longTimeout*7/10, longTimeout-s.VerdictDelay())
		if first.accuser() != cause.ByGossip {
			t.Fatalf("the eviction of the first is %v", first.evicted)
		}
		s.expectAlive(spared)
	})
}

func TestGossipJudgesATaskThatFreezesAsItJoinsThePool(t *testing.T) {
	simulate(t, func(s *simulation) {
		task := s.join("a", true, simTimeout)
		s.run(2 * simStep) // its first heartbeat is held before its first check ends
		task.silent, task.port = true, errNoAnswer
		s.run(s.VerdictDelay() - 2*simStep)
		s.declareDead(task)
		s.expectEviction(task, cause.ByGossip, 2*time.Second, simTimeout-s.VerdictDelay())
	})
}

func TestADeathThatGossipMissesIsStillFound(t *testing.T) {
	simulate(t, func(s *simulation) {
		task, patient := s.join("a", true, simTimeout), s.join("b", true, longTimeout)
		s.run(2 * time.Second)
		task.silent, task.port, patient.silent, patient.port = true, errNoAnswer, true, errNoAnswer
		s.expectEviction(task, cause.ByHeartbeat, simTimeout*7/10, simTimeout)
		s.expectEviction(patient, cause.ByHeartbeat, longTimeout, 4*longTimeout)
	})
}

// A task without gossip outlives any stall of 70% of its timeout.
func TestGossipEvictsNoSoonerThanMissedHeartbeats(t *testing.T) {
	for _, timeout := range []time.Duration{3 * time.Second, simTimeout, longTimeout} {
		for _, accused := range []string{"stalled", "other", "nobody"} {
			for _, start := range []time.Duration{timeout / 10, timeout / 5, timeout * 24 / 100, timeout / 3} {
				t.Run(fmt.Sprint(timeout, " ", accused, " ", start), func(t *testing.T) {
					simulate(t, func(s *simulation) {
						stalled, beating := s.join("stalled", true, timeout), s.join("beating", false, timeout)
						s.join("other", true, timeout)
						s.run(start)
						stalled.silent, stalled.port, beating.silent = true, errNoAnswer, true
						if accused != "nobody" {
							s.declareDead(s.tasks[accused])
						}
						s.run(timeout*7/10 - 2*simStep)
						stalled.silent, stalled.port, beating.silent = false, nil, false
						s.run(timeout)
						s.expectAlive(stalled, beating)
					})
				})
			}
		}
	}
}

func TestAFrozenTaskIsEvictedWithinTheTimeoutHoweverLateTheVerdict(t *testing.T) {
	for _, timeout := range []time.Duration{simTimeout, longTimeout} {
		for start := time.Second; start < 4*time.Second; start += 5 * simStep {
			simulate(t, func(s *simulation) {
				task := s.join("a", true, timeout)
				s.run(start)
				task.silent, task.port = true, errNoAnswer
				s.run(s.VerdictDelay())
				s.declareDead(task)
				s.expectEviction(task, cause.ByGossip, 0, timeout-s.VerdictDelay())
			})
		}
	}
}

func TestFalseVerdictsEvictNobodyEvenWithTheConnectionCut(t *testing.T) {
	simulate(t, func(s *simulation) {
		connected, cut := s.join("a", true, simTimeout), s.join("b", true, simTimeout)
		s.run(2 * time.Second)
		s.hangUp(cut)
		for range 20 {
			s.declareDead(connected)
			s.declareDead(cut)
			s.run(3 * time.Second)
		}
		s.expectAlive(connected, cut)
		cut.port = gossip.ErrRefused
		s.expectEviction(cut, cause.ByCheck, 0, 2*time.Second)
	})
}

func TestHeartbeatsTakeOverBehindAFirewall(t *testing.T) {
	for _, firewall := range []error{gossip.ErrRefused, errNoAnswer} {
		simulate(t, func(s *simulation) {
			task := s.join("a", true, simTimeout)
			s.run(2 * time.Second)
			task.port = firewall
			s.declareDead(task)
			s.run(time.Minute)
			if task.answer.GossipProblem != firewall.Error() || task.answer.Gossiping {
				t.Fatalf("the task was told %v", task.answer)
			}
			s.hangUp(task) // its port is no evidence now
			s.run(5 * time.Second)
			s.connect(task)
			task.silent, task.port = false, nil
			s.run(2 * simTimeout)
			s.expectAlive(task)
			if task.answer.GossipProblem != "" || !task.answer.Gossiping {
				t.Fatalf("with the firewall gone, the task was told %v", task.answer)
			}
		})
	}
}

func TestShortTermsKeepTheLivingAndNotTheDead(t *testing.T) {
	simulate(t, func(s *simulation) {
		live, dead := s.join("a", false, simTimeout), s.join("b", false, simTimeout)
		dead.silent = true
		for s.now < simTimeout {
			s.elect()
			s.run(2 * simStep)
		}
		if s.expectAlive(live); dead.evicted == nil {
			t.Fatal("the dead task is still a member")
		}
	})
}

func TestALeaderCutOffFromATaskLeavesItTimeToReachTheNext(t *testing.T) {
	simulate(t, func(s *simulation) {
		task := s.join("a", true, simTimeout)
		s.run(2 * time.Second)
		task.port = gossip.ErrRefused
		s.hangUp(task)
		for task.deadline == 0 {
			s.run(simStep)
		}
		s.elect()
		s.run(3 * time.Second)
		task.silent = false
		s.run(simTimeout)
		s.expectAlive(task)
	})
}

func TestRulingsOnManyTasksAreSpreadOverEntries(t *testing.T) {
	simulate(t, func(s *simulation) {
		for i := range maxRulings + 1 {
			s.join(fmt.Sprint(i), false, simTimeout)
		}
		s.elect()
		if first, second := len(s.l.TakeRulings()), len(s.l.TakeRulings()); first != maxRulings || second != 1 {
			t.Fatalf("the entries hold %d and %d rulings", first, second)
		}
	})
}
