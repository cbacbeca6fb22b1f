// Package history is the record of a run: what clients asked and were told, and what was done to the
// cluster meanwhile. Every verdict is a function of it, so a run can be checked again offline.
//
// On disk it is JSON Lines: a Header, then each Op as it ended.
package history

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

const format = 1

// Header says how a run was set up.
type Header struct {
	Format          int           `json:"format"`
	Seed            uint64        `json:"seed"`
	Nodes           int           `json:"nodes"`
	Duration        time.Duration `json:"duration"`
	ElectionTimeout time.Duration `json:"election_timeout"`
	SnapshotBytes   int           `json:"snapshot_bytes"`
	Workloads       []string      `json:"workloads"`
	Faults          []string      `json:"faults"`
	Bug             string        `json:"bug,omitempty"`
	TLS             bool          `json:"tls,omitempty"`
	// Mixed says that the nodes start as the last release, and are upgraded.
	Mixed bool `json:"mixed,omitempty"`
	// Command repeats the run.
	Command string `json:"command"`
}

// The sources of ops, other than the workloads.
const (
	Faults   = "faults"   // an op lasts from a fault's start until it is undone
	Rounds   = "rounds"   // an op is one round of the workload that its Kind names
	Replicas = "replicas" // state hashes
	Stalls   = "stalls"   // the harness itself got no processor, so its proxies carried nothing
	Nodes    = "nodes"    // crashes, and the recovery at the end
)

// The outcomes that every source shares. Any other names a refusal, such as "drained".
const (
	OK = "ok"
	// NoEffect is a call that timed out or was withdrawn, and that is promised to have changed nothing.
	NoEffect = "no effect"
	// Unknown is a call that may take effect at any time after it began, or never.
	Unknown = "unknown"
	// Failed is an error that no rule foresees.
	Failed = "failed"
)

// Op is something that took time. Times count from the start of the run, on one monotonic clock.
type Op struct {
	Source string          `json:"source"`
	Object string          `json:"object,omitempty"`
	Actor  string          `json:"actor,omitempty"`
	Kind   string          `json:"kind"`
	Call   time.Duration   `json:"call"`
	Return time.Duration   `json:"return"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Untimed is set if the op was only heard of, so that both its times are when it was.
	Untimed bool   `json:"untimed,omitempty"`
	Outcome string `json:"outcome"`
	// Note is for people: an error's text, or what a fault did.
	Note string `json:"note,omitempty"`
}

func (op Op) String() string {
	return fmt.Sprintf("%s %s %s%s -> %s%s (%.3fs to %.3fs) %s",
		op.Actor, op.Kind, op.Object, op.Input, op.Outcome, op.Output, op.Call.Seconds(), op.Return.Seconds(), op.Note)
}

// History is a run, with its ops in the order in which they began.
type History struct {
	Header
	Ops []Op
}

// From returns the ops of one source.
func (h *History) From(source string) []Op {
	return slices.DeleteFunc(slices.Clone(h.Ops), func(op Op) bool { return op.Source != source })
}

// ByObject groups ops, in the order of each object's first.
func ByObject(ops []Op) (groups [][]Op) {
	places := map[string]int{}
	for _, op := range ops {
		if _, seen := places[op.Object]; !seen {
			places[op.Object], groups = len(groups), append(groups, nil)
		}
		groups[places[op.Object]] = append(groups[places[op.Object]], op)
	}
	return groups
}

// Encode returns the JSON of an input or output, and nothing for nil.
func Encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a type that cannot be recorded
	}
	return data
}

// Decode returns an op's input and output, each zero if it has none.
func Decode[In, Out any](op Op) (in In, out Out, err error) {
	if op.Input != nil {
		err = json.Unmarshal(op.Input, &in)
	}
	if op.Output != nil && err == nil {
		err = json.Unmarshal(op.Output, &out)
	}
	return in, out, err
}

// Recorder writes a history as it happens. It is safe for concurrent use.
type Recorder struct {
	start time.Time

	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer // keeps the first error for Close
}

// Create starts a history, and its clock.
func Create(path string, header Header) (*Recorder, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	r := &Recorder{start: time.Now(), file: file, out: bufio.NewWriter(file)}
	header.Format = format
	r.write(header)
	return r, nil
}

// Now returns the time since the start.
func (r *Recorder) Now() time.Duration { return time.Since(r.start) }

// Add records an op that ends now.
func (r *Recorder) Add(op Op) {
	op.Return = r.Now()
	r.write(op)
}

func (r *Recorder) write(line any) {
	data := append(Encode(line), '\n')
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.out.Write(data)
}

// Close reports whether the whole history was written.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.out.Flush(), r.file.Close())
}

// Read parses a history.
func Read(r io.Reader) (*History, error) {
	h, lines := &History{}, json.NewDecoder(r)
	if err := lines.Decode(&h.Header); err != nil {
		return nil, fmt.Errorf("the history's header: %w", err)
	}
	if h.Format != format {
		return nil, fmt.Errorf("the history has format %d, and this harness knows only %d", h.Format, format)
	}
	for {
		var op Op
		err := lines.Decode(&op)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && (op.Call < 0 || op.Return < op.Call) {
			err = errors.New("its times are impossible")
		}
		if err != nil {
			return nil, fmt.Errorf("op %d of the history: %w", len(h.Ops)+1, err)
		}
		h.Ops = append(h.Ops, op)
	}
	slices.SortStableFunc(h.Ops, func(a, b Op) int { return cmp.Compare(a.Call, b.Call) })
	return h, nil
}
