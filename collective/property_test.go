package collective

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// model follows a job only through what its users can see.
type model struct {
	*rig
	*rand.Rand
	rosters  map[uint64]string
	live     map[roster.Liveness]bool
	waits    map[uint64]*pb.ArriveRequest
	watches  map[string]uint64 // the revision that each live task knows
	releases int
}

func (m *model) someName() string { return fmt.Sprint("t", m.IntN(6)) }

func (m *model) step() error {
	name := m.someName()
	id := m.ids[name]
	switch choice := m.IntN(100); {
	case choice < 12 || id == nil || m.task(name) == nil || errOf(m.Incarnation(name, 0)) != nil && choice < 60:
		spec := &pb.TaskSpec{Host: fmt.Sprint("h", m.IntN(3)), Processes: 1 + m.Int64N(3)}
		if m.IntN(5) == 0 {
			spec.Rank = new(m.Int64N(3))
		}
		m.serial++
		m.ids[name] = &pb.TaskID{Job: "j", Name: name, Incarnation: m.serial}
		return m.Join(m.now, &pb.JoinJobRequest{Task: m.ids[name], TaskSpec: spec, JobSpec: m.asked})
	case choice < 15:
		return m.Leave(m.now, id, m.IntN(2) == 0)
	case choice < 18:
		return m.Finish(m.now, id, m.lastGeneration)
	case choice < 20:
		return m.Drain(m.now, id)
	case choice < 22:
		return m.Fail(m.now, &pb.FailTaskRequest{Task: id, Generation: m.lastGeneration, Age: seconds(m.IntN(3)), Secondary: m.IntN(2) == 0})
	case choice < 24:
		m.Suspect(id, m.now+time.Second, cause.ByHeartbeat.With(), cause.Silent.With(time.Second))
	case choice < 28:
		return m.AnswerRollCall(id, m.lastGeneration)
	case choice < 31 && len(m.waits) > 0:
		tickets := slices.Sorted(maps.Keys(m.waits))
		ticket := tickets[m.IntN(len(tickets))]
		delete(m.waits, ticket)
		m.Withdraw(m.now, ticket)
	case choice < 55:
		m.now = min(m.now+time.Duration(m.IntN(2000))*time.Millisecond, m.Deadline())
	default:
		call := m.arrival("p", name)
		m.serial++
		_, err := m.Arrive(m.now, m.serial, call)
		if err == nil {
			m.waits[m.serial] = call
		}
		return err
	}
	return nil
}

func (m *model) checkRoster() {
	if m.Summary().State != pb.JobState_JOB_STATE_RUNNING {
		return
	}
	var roster string
	var size, processes int64
	for member := range m.Members(0) {
		p := member.Placement
		if p.Generation != m.lastGeneration || p.World.Rank != size || p.World.FirstProcess != processes || member.Spec.Rank != nil && *member.Spec.Rank != size {
			m.t.Fatalf("member %d is %v", size, member)
		}
		m.same(p.World.Size, m.Summary().Size)
		size, processes, roster = size+1, processes+member.Spec.Processes, fmt.Sprint(roster, " ", member.Name, "/", member.Incarnation)
	}
	if first, seen := m.rosters[m.lastGeneration]; seen && first != roster || size < m.Summary().Spec.MinSize || size > m.Summary().Spec.MaxSize {
		m.t.Fatalf("generation %d was%s, and is%s", m.lastGeneration, first, roster)
	}
	m.rosters[m.lastGeneration] = roster
}

// checkAnswers sees that a round ends for all its parties or none, and is released only when it is full.
func (m *model) checkAnswers() {
	for _, answer := range m.last.Answers {
		m.same(answer.Tickets, slices.Sorted(maps.Keys(m.waits)))
		arrived := map[string]bool{}
		for _, call := range m.waits {
			arrived[call.Id] = true
		}
		if clear(m.waits); answer.Err == nil {
			m.releases++
			for member := range m.Members(0) {
				replaced := m.task(member.Name).GetIncarnation() != member.Incarnation
				if !arrived[member.Name] && !m.Done(member.Name) && !replaced {
					m.t.Fatalf("released without %v", member)
				}
			}
		}
	}
	if len(m.waits) > 0 && m.Summary().State != pb.JobState_JOB_STATE_RUNNING {
		m.t.Fatalf("calls wait in a job that is %v", m.Summary().State)
	}
}

// checkNotices sees that the leader and each task would learn of every change.
func (m *model) checkNotices() {
	for _, change := range m.last.Tasks {
		live := change.Live
		change.Live, change.Evicted = true, false
		if m.same(m.live[change], !live); live {
			m.live[change] = true
		} else {
			delete(m.live, change)
		}
	}
	m.same(len(m.live), len(m.LiveTasks()))
	for name, known := range m.watches {
		t := m.task(name)
		woken := m.last.WakeAll || slices.Contains(m.last.Woken, roster.TaskTopic(name))
		if !woken && (t == nil || topicOf(errOf(m.Status(&pb.TaskID{Name: name, Incarnation: t.Incarnation}, known))) == "") {
			m.t.Fatalf("%s was not woken", name)
		}
	}
	clear(m.watches)
	for _, t := range m.LiveTasks() {
		status, _ := m.Status(&pb.TaskID{Name: t.Name, Incarnation: t.Incarnation}, 0)
		m.watches[t.Name] = status.Revision
	}
}

func TestRandomHistoriesKeepTheInvariants(t *testing.T) {
	var generations, releases int
	for seed := range uint64(30) {
		m := &model{
			Rand: rand.New(rand.NewPCG(seed, 0)), rosters: map[uint64]string{}, live: map[roster.Liveness]bool{},
			waits: map[uint64]*pb.ArriveRequest{}, watches: map[string]uint64{},
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			least := 1 + m.Int64N(3)
			m.rig = newRig(t, &pb.JobSpec{MinSize: least, MaxSize: least + m.Int64N(3), MaxRestarts: 2, DrainGrace: seconds(3), GrowthCooldown: seconds(2)})
			for range 300 {
				frozen, before := m.Copy(), saved(m.Job)
				if err := m.settle(m.step()); err != nil {
					m.same(bytes.Equal(saved(m.Job), before), true)
					continue
				}
				m.same(bytes.Equal(saved(frozen), before), true)
				m.checkRoster()
				m.checkAnswers()
				m.checkNotices()
				if m.IntN(10) == 0 {
					m.restart()
				}
			}
		})
		generations, releases = generations+len(m.rosters), releases+m.releases
	}
	if generations < 250 || releases < 100 {
		t.Errorf("the histories had only %d generations and %d releases", generations, releases)
	}
}
