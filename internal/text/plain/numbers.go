package plain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Number separates thousands.
func Number(n int64) string { return humanize.Comma(n) }

// Duration keeps two units at most.
func Duration(d time.Duration) string {
	switch s := int64(max(d, 0) / time.Second); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh %02dm", s/3600, s/60%60)
	}
}

const maxRanges = 6

// Ranges returns a form such as "0–3, 7 and 12 more".
func Ranges(numbers []int64) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	var parts []string
	for len(numbers) > 0 && len(parts) < maxRanges {
		run := 1
		for run < len(numbers) && numbers[run] == numbers[run-1]+1 {
			run++
		}
		part := strconv.FormatInt(numbers[0], 10)
		if run > 1 {
			part += "–" + strconv.FormatInt(numbers[run-1], 10)
		}
		parts, numbers = append(parts, part), numbers[run:]
	}
	if len(numbers) > 0 {
		return fmt.Sprintf("%s and %s more", strings.Join(parts, ", "), Number(int64(len(numbers))))
	}
	return strings.Join(parts, ", ")
}

// Numbered returns a form such as "rank 3" or "ranks 0–2".
func Numbered(one, several string, numbers []int64) string {
	if len(numbers) == 1 {
		return one + " " + Ranges(numbers)
	}
	return several + " " + Ranges(numbers)
}
