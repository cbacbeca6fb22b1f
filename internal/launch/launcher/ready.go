package launcher

import (
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/launch/link"
	"github.com/dfnode/dfnode/internal/launch/preload"
)

// readyDelay lets the command make its own imports before others compete with it.
const readyDelay = 3 * time.Second

// readySet holds processes that have made the command's imports, for the next generation.
type readySet struct {
	mu sync.Mutex
	// env is what they started with. It differs by whether they share their host.
	env   []string
	all   map[int]*instance
	timer *time.Timer
}

// keepReady starts the processes that are missing, after a delay.
func (l *launcher) keepReady(attempt int, shares bool) {
	args, env, ok := preload.Command(l.Command)
	if !ok || !l.KeepReady || l.recoverable {
		return
	}
	s := &l.ready
	s.mu.Lock()
	defer s.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(readyDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer != timer {
			return
		}
		if s.env = l.lastingEnvironment(shares); s.all == nil {
			s.all = map[int]*instance{}
		}
		for index := range l.Worker.Task.Processes {
			if s.all[index] != nil {
				continue
			}
			if line, err := link.Open(func([]byte) {}); err == nil { // without it, the restart is only slower
				s.all[index] = l.spawn(index, attempt, args, slices.Concat(s.env, env, []string{line.Env()}), noRank)
				s.all[index].release = line
			}
		}
	})
	s.timer = timer
}

// takeReady returns nil unless a process is ready that fits.
func (l *launcher) takeReady(p Process) *instance {
	s := &l.ready
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.all[p.Index]
	if s.timer = nil; in == nil {
		return nil
	}
	if delete(s.all, p.Index); in.running != nil && !closed(in.running.Exited()) && slices.Equal(s.env, l.lastingEnvironment(p.LocalSize > 1)) {
		return in
	}
	in.discard()
	return nil
}

func (s *readySet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.all {
		in.discard()
	}
	s.timer, s.all = nil, nil
}

func (in *instance) discard() {
	if in.running != nil {
		in.running.Kill()
		<-in.running.Gone()
	}
	in.close()
}
