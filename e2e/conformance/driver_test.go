//go:build unix

package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/tensor"
)

// driverVariable makes the test binary the driver of the Go client.
const driverVariable = "CONFORMANCE_DRIVER"

// drivers return the command line of each library's.
var drivers = map[string]func(*testing.T) []string{
	"go": func(*testing.T) []string { return os.Args[:1] },
}

func TestMain(m *testing.M) {
	if os.Getenv(driverVariable) == "" {
		os.Exit(m.Run())
	}
	c, err := client.New(strings.Split(os.Getenv("DFNODE_ENDPOINTS"), ","))
	if err != nil {
		panic(err)
	}
	drive(c)
}

// drive reads lines of a timeout in seconds, which is 0 for none, a command and its arguments.
func drive(c *client.Client) {
	var unknown error
	var unsure []string
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Fields(lines.Text())
		ctx, cancel := context.WithCancel(context.Background())
		if seconds, _ := strconv.ParseFloat(words[0], 64); seconds > 0 {
			cancel()
			ctx, cancel = context.WithTimeout(context.Background(), time.Duration(seconds*float64(time.Second)))
		}
		if words = words[1:]; words[0] == "resume" {
			ctx, words = client.Resume(ctx, unknown), unsure
		}
		result, err := call(ctx, c, words[0], words[1:])
		if cancel(); errors.Is(err, client.ErrOutcomeUnknown) {
			unknown, unsure = err, words
		}
		fmt.Println(outcome(result, err))
	}
}

func call(ctx context.Context, c *client.Client, command string, args []string) (any, error) {
	queue, store := c.Barrier("queue"), c.Job("j").Store(0)
	switch command {
	case "insert":
		return "done", queue.Insert(ctx, 0, args, slices.Repeat([]tensor.Tensor{tensor.Scalar(true)}, len(args)))
	case "take":
		batch, err := queue.Take(ctx, 1)
		if err != nil {
			return nil, err
		}
		return batch.Tuples[0].Key, nil
	case "add":
		return store.Add(ctx, args[0], 1)
	case "set":
		size, _ := strconv.Atoi(args[1])
		return "done", store.Set(ctx, args[0], make([]byte, size))
	case "get":
		value, err := store.Get(ctx, args[0])
		return len(value), err
	}
	panic("unknown command " + command)
}

func outcome(result any, err error) string {
	for _, kind := range []struct {
		error
		word string
	}{
		{client.ErrOutcomeUnknown, "unknown"}, {client.ErrLimit, "limit"}, {client.ErrUnreachable, "unreachable"},
		{client.ErrNoQuorum, "no-quorum"}, {context.DeadlineExceeded, "timeout"}, {client.ErrDuplicateKey, "duplicate"},
		{client.ErrBarrierClosed, "closed"}, {client.ErrDrained, "drained"}, {client.ErrDeleted, "deleted"}, {client.ErrNotFound, "not-found"},
	} {
		if failure, is := errors.AsType[*client.Error](err); is && errors.Is(err, kind.error) {
			return strings.TrimSpace(kind.word + " " + failure.Fact("position"))
		}
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(result)
}
