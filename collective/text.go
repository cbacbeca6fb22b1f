package collective

import (
	"fmt"
	"strconv"
	"strings"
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

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + head(detail, maxMessageBytes)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// someOf lists the first few of so many items.
func someOf(items []string, total int) string {
	items = items[:min(len(items), fewNames)]
	if total > len(items) {
		return fmt.Sprintf("%s and %d more", strings.Join(items, ", "), total-len(items))
	}
	return strings.Join(items, ", ")
}

func someNames(names []string, total int) string {
	quoted := make([]string, min(len(names), fewNames))
	for i := range quoted {
		quoted[i] = strconv.Quote(names[i])
	}
	return someOf(quoted, total)
}
