package cause

import "strings"

const (
	// MaxMessageBytes bounds the text that a cause takes from a user or a command.
	MaxMessageBytes = 1024
	// FewNames is how many of a kind a message or a summary names.
	FewNames = 8
)

// Head cuts text to a size, without keeping the rest of it in memory.
func Head(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), size)], ""))
}

// Tail is as Head, for the end.
func Tail(text string, size int) string {
	return strings.Clone(strings.ToValidUTF8(text[max(len(text)-size, 0):], ""))
}

// Clipped cuts a cause that is only text. A coded one is bounded by its arguments.
func Clipped(c Cause, size int) Cause {
	text, coded := c.Save()
	return Load(Head(text, size), coded)
}

// WithDetail adds what a user or a command said, if anything.
func WithDetail(c, detail Cause) Cause {
	if detail.IsZero() {
		return c
	}
	return Detail.With(c, Clipped(detail, MaxMessageBytes))
}

// SomeOf lists the first few of so many items.
func SomeOf[T any](items []T, total int) Cause {
	few := make([]any, min(len(items), FewNames))
	for i := range few {
		few[i] = items[i]
	}
	if total > len(few) {
		return AndMore.With(List.With(few...), total-len(few))
	}
	return List.With(few...)
}

// SomeNames is SomeOf, with the names quoted.
func SomeNames(names []string, total int) Cause {
	quoted := make([]Cause, min(len(names), FewNames))
	for i := range quoted {
		quoted[i] = Name.With(names[i])
	}
	return SomeOf(quoted, total)
}
