package logs

import (
	"errors"
	"strconv"
	"strings"
)

// Streams is a set of a process's streams, numbered as torchrun numbers them.
type Streams int

// The streams.
const (
	Stdout Streams = 1 << iota
	Stderr
)

// Choice gives each of a task's processes a set of streams. It is a flag such as 3, or 0:1,1:2.
type Choice struct {
	text    string
	all     Streams
	byIndex map[int]Streams
}

// Set implements pflag.Value.
func (c *Choice) Set(text string) error {
	parsed := Choice{text: text, byIndex: map[int]Streams{}}
	for item := range strings.SplitSeq(text, ",") {
		index, number, mapped := strings.Cut(strings.TrimSpace(item), ":")
		if !mapped {
			index, number = "0", index
		}
		process, processErr := strconv.ParseUint(index, 10, 16)
		streams, streamsErr := strconv.ParseUint(number, 10, 2)
		switch {
		case processErr != nil || streamsErr != nil || !mapped && item != text:
			return errors.New("want 0 (none), 1 (stdout), 2 (stderr) or 3 (both), or a list by process such as 0:3,1:2")
		case mapped:
			parsed.byIndex[int(process)] = Streams(streams)
		default:
			parsed.all = Streams(streams)
		}
	}
	*c = parsed
	return nil
}

func (c *Choice) String() string { return c.text }

// Type implements pflag.Value.
func (*Choice) Type() string { return "streams" }

func (c *Choice) of(index int) Streams { return c.all | c.byIndex[index] }

func (c *Choice) any() bool { return c.all != 0 || len(c.byIndex) > 0 }
