package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/worker"
)

const (
	// lastWords is how long the report of a failure waits for the end of the command's output.
	lastWords = 200 * time.Millisecond
	// unwinding is how long a process may take from raising an exception to exiting. An older traceback
	// was of one that it caught.
	unwinding = 2 * time.Second
	glance    = 10 * time.Millisecond
	// exitException is the status that Python gives an exception.
	exitException = 1

	maxErrorFileBytes = 1 << 20
)

// lostPeer matches what PyTorch, gloo, NCCL and JAX say when another process has gone.
var lostPeer = regexp.MustCompile(`(?i)connection (was likely )?(closed|reset)|broken pipe|socket closed|remote process exited|ncclRemoteError|` +
	`failed to recv, got 0 bytes|JAX distributed service detected fatal errors`)

// finding is a copy's failure, and how likely it is to be the cause.
type finding struct {
	client.Failure
	began     time.Time
	secondary bool
}

func (f finding) explains(other finding) bool {
	if f.secondary != other.secondary {
		return other.secondary
	}
	return f.began.Before(other.began)
}

// raised returns when the copy showed an exception that it is not known to have survived, or the zero time.
func (in *instance) raised(now time.Time) (when time.Time) {
	if traceback := in.output.Tail.Traceback(); now.Sub(traceback) < unwinding {
		when = traceback
	}
	if info, err := os.Stat(in.errorFile); err == nil && (when.IsZero() || info.ModTime().Before(when)) {
		when = info.ModTime()
	}
	return when
}

// Cause words a failure whose exit status is not shown beside it.
func Cause(f client.Failure) string {
	return cmp.Or(f.Message, fmt.Sprint("exit status ", f.ExitStatus))
}

// suspects are the copies that were in trouble before anything was done to stop them.
func (c *copies) suspects() (found []*instance) {
	for _, in := range c.all {
		if exited := closed(in.exited); exited && in.status.Code != 0 || !exited && !in.raised(time.Now()).IsZero() {
			found = append(found, in)
		}
	}
	return found
}

func (in *instance) lostPeer() bool {
	exception, _ := parseErrorFile(in.readErrorFile())
	return lostPeer.MatchString(cmp.Or(exception, in.output.Tail.String()))
}

// examine waits for a suspect to exit, until ctx ends or it proves to be a victim.
func (in *instance) examine(ctx context.Context) (f finding, failed bool) {
	for !closed(in.exited) && ctx.Err() == nil && !in.lostPeer() {
		await(in.exited, glance)
	}
	exception, traceback := parseErrorFile(in.readErrorFile())
	if closed(in.exited) {
		if in.running != nil {
			await(in.running.Gone(), time.Until(in.exitedAt.Add(lastWords)))
		}
		if f.ExitStatus, f.began = in.status.Code, in.exitedAt; in.status.Signal != 0 {
			f.Message = in.status.String()
		}
	} else if exception != "" {
		f.ExitStatus, f.began = exitException, time.Now()
	}
	if raised := in.raised(f.began); !raised.IsZero() && raised.Before(f.began) {
		f.began = raised
	}
	f.Rank, f.Stderr = in.Rank, cmp.Or(strings.TrimSpace(traceback), in.output.Tail.String())
	if headline, _, _ := strings.Cut(exception, "\n"); headline != "" {
		f.Message = strings.TrimPrefix(f.Message+": "+headline, ": ")
	}
	f.secondary = in.lostPeer()
	return f, f.ExitStatus != 0
}

// blame reports each suspect that is a likelier cause than those before it, and whether there was any.
func (l *launcher) blame(g *worker.Generation, suspects []*instance) (failed bool) {
	ctx, cancel := context.WithTimeout(l.ctx, min(unwinding, l.StopGrace/2))
	defer cancel()
	findings := make(chan finding, len(suspects))
	var examining sync.WaitGroup
	for _, in := range suspects {
		examining.Go(func() {
			if f, failed := in.examine(ctx); failed {
				findings <- f
			}
		})
	}
	go func() {
		examining.Wait()
		close(findings)
	}()
	var likeliest finding
	for f := range findings {
		if !failed || f.explains(likeliest) {
			likeliest, failed, l.failedWith = f, true, f.ExitStatus
			l.report(func() error {
				return g.FailWith(l.ctx, f.Failure, client.Evidence{Age: max(time.Since(f.began), 0), Secondary: f.secondary})
			})
		}
	}
	return failed
}

func (in *instance) readErrorFile() []byte {
	file, err := os.OpenFile(in.errorFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxErrorFileBytes)) // without it, standard error tells
	return content
}

func (in *instance) keepErrorFile() {
	if content := in.readErrorFile(); len(content) > 0 {
		in.output.Keep("error.json", content)
	}
}

// parseErrorFile reads what PyTorch's @record writes, where the message is an object or only text.
func parseErrorFile(content []byte) (exception, traceback string) {
	var file struct{ Message json.RawMessage }
	if json.Unmarshal(content, &file) != nil || json.Unmarshal(file.Message, &exception) == nil {
		return exception, ""
	}
	var record struct {
		Message   string
		ExtraInfo struct {
			Callstack string `json:"py_callstack"`
		}
	}
	_ = json.Unmarshal(file.Message, &record) // which keeps the fields that it can read
	return record.Message, record.ExtraInfo.Callstack
}
