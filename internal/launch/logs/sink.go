// Package logs carries the output of commands, so that no reader of it can stop them.
package logs

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// maxBacklog is how much a sink holds before its writers wait.
	maxBacklog = 32 << 20
	// patience is how long a reader may take nothing before it counts as stuck.
	patience = 20 * time.Second
	// chunkBytes is what a pipe takes in one piece, so other writers of it split no line.
	chunkBytes = 4096
)

// Sink writes in the background. It never fails, and drops text only if its destination is stuck or
// failing. It is safe for concurrent use.
type Sink struct {
	to       io.Writer
	onError  func(error)
	limit    int
	patience time.Duration

	mu      sync.Mutex
	backlog []byte
	dropped int
	// moved is when the destination last took text, or was given some after a pause.
	moved time.Time
	// progress is closed when it next takes some. It is nil while there is nothing to write.
	progress chan struct{}
}

// NewSink calls onError for the first write that fails.
func NewSink(to io.Writer, onError func(error)) *Sink {
	var once sync.Once
	return &Sink{to: to, onError: func(err error) { once.Do(func() { onError(err) }) }, limit: maxBacklog, patience: patience}
}

// Write does not wait for the destination.
func (s *Sink) Write(text []byte) (int, error) {
	s.put(text, 2*s.limit)
	return len(text), nil
}

// paced is Write for a command, which waits for a slow reader until hurry is closed.
func (s *Sink) paced(text []byte, hurry <-chan struct{}) {
	if s.awaitBacklog(s.limit, hurry) {
		s.put(text, s.limit) // which leaves the rest for the launcher's own lines
	} else {
		s.put(text, 2*s.limit)
	}
}

// Flush waits until all is written, the reader is stuck, or hurry is closed.
func (s *Sink) Flush(hurry <-chan struct{}) { s.awaitBacklog(0, hurry) }

func (s *Sink) awaitBacklog(most int, hurry <-chan struct{}) (stuck bool) {
	for {
		s.mu.Lock()
		size, progress, left := len(s.backlog), s.progress, s.patience-time.Since(s.moved)
		s.mu.Unlock()
		if size <= most || left <= 0 {
			return size > most
		}
		select {
		case <-progress:
		case <-time.After(left):
		case <-hurry:
			return false
		}
	}
}

func (s *Sink) put(text []byte, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) > limit {
		s.dropped += len(text)
		return
	}
	s.noteGap()
	if s.backlog = append(s.backlog, text...); s.progress == nil {
		s.progress, s.moved = make(chan struct{}), time.Now()
		go s.drain()
	}
}

func (s *Sink) noteGap() {
	if s.dropped > 0 {
		s.backlog, s.dropped = fmt.Appendf(s.backlog, "\ndfnode: dropped %d bytes here, since nothing read them\n", s.dropped), 0
	}
}

func (s *Sink) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.backlog) > 0 {
		chunk := s.backlog[:min(len(s.backlog), chunkBytes)]
		if end := bytes.LastIndexByte(chunk, '\n'); end >= 0 && len(chunk) < len(s.backlog) {
			chunk = chunk[:end+1]
		}
		s.mu.Unlock()
		if _, err := s.to.Write(chunk); err != nil {
			s.onError(err)
		}
		s.mu.Lock()
		if s.backlog = s.backlog[len(chunk):]; len(s.backlog) == 0 {
			s.noteGap()
		}
		close(s.progress)
		s.progress, s.moved = make(chan struct{}), time.Now()
	}
	s.backlog, s.progress = nil, nil
}
