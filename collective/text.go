package collective

import (
	"fmt"
	"strings"

	"github.com/dfnode/dfnode/internal/state/cause"
)

const (
	maxMessageBytes = 1024
	maxStderrBytes  = 4096
	// fewNames is how many of a kind a message or a summary names.
	fewNames = 8
)

// head and tail cut text to a size, without keeping the rest of it in memory.
func head(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), size)], ""))
}

func tail(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[max(len(text)-size, 0):], ""))
}

// clipped cuts a cause that is only text. A coded one is bounded by its arguments.
func clipped(c cause.Cause, size int) cause.Cause {
	text, coded := c.Save()
	return cause.Load(head(text, size), coded)
}

func withDetail(c, detail cause.Cause) cause.Cause {
	if detail.IsZero() {
		return c
	}
	return cause.Detail.With(c, clipped(detail, maxMessageBytes))
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// someOf lists the first few of so many items.
func someOf[T any](items []T, total int) cause.Cause {
	few := make([]any, min(len(items), fewNames))
	for i := range few {
		few[i] = items[i]
	}
	if total > len(few) {
		return cause.AndMore.With(cause.List.With(few...), total-len(few))
	}
	return cause.List.With(few...)
}

func someNames(names []string, total int) cause.Cause {
	quoted := make([]cause.Cause, min(len(names), fewNames))
	for i := range quoted {
		quoted[i] = cause.Name.With(names[i])
	}
	return someOf(quoted, total)
}
