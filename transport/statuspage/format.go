package statuspage

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/plain"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"text": plain.Text, "lines": lines, "word": word, "number": number, "count": plain.Count, "size": size,
		"age": age, "duration": duration, "ranges": ranges, "numbered": numbered, "spec": spec, "value": value,
		"fill": fill, "lasting": lasting, "jobLink": jobLink, "absencesAt": absencesAt, "short": short,
		"goodput": func(g *pb.Goodput) string { return fmt.Sprintf("%.0f%%", math.Floor(100*wire.GoodputShare(g))) },
		"cost":    func(d *durationpb.Duration) string { return d.AsDuration().Round(10 * time.Millisecond).String() },
		"comma":   func(n int) string { return number(int64(n)) },
		"minus":   func(total int64, shown int) int64 { return total - int64(shown) },
	}
}

func lines(text string) string {
	all := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range all {
		all[i] = plain.Text(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(all, "\n")
}

func word(value protoreflect.Enum) string { return strings.ReplaceAll(wire.EnumWord(value), "_", " ") }

func number(n int64) string { return humanize.Comma(n) }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func age(d *durationpb.Duration) string { return duration(d.AsDuration()) }

// duration keeps two units at most.
func duration(d time.Duration) string {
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

// ranges returns a form such as "0–3, 7 and 12 more".
func ranges(numbers []int64) string {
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
		return fmt.Sprintf("%s and %s more", strings.Join(parts, ", "), number(int64(len(numbers))))
	}
	return strings.Join(parts, ", ")
}

func numbered(one, several string, numbers []int64) string {
	if len(numbers) == 1 {
		return one + " " + ranges(numbers)
	}
	return several + " " + ranges(numbers)
}

func spec(message *pb.TensorSpec) string {
	return wire.SpecsFromProto([]*pb.TensorSpec{message})[0].String()
}

func value(message *pb.Tensor) string {
	t, err := wire.TensorFromProto(message)
	if err != nil {
		return ""
	}
	return plain.Text(short(string(tensorjson.Append(nil, t))))
}

// short cuts a text that may be of any length.
func short(text string) string {
	if start := fmt.Sprintf("%.120s", text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

// segment is a part of a bar that is 100 wide. Bars are SVG, since the policy forbids inline styles.
type segment struct {
	Class    string
	X, Width string
	count    int64
}

// bar lays segments end to end, on a scale that holds them all and the total.
func bar(total int64, segments ...segment) []segment {
	segments = slices.DeleteFunc(segments, func(s segment) bool { return s.count <= 0 })
	var sum, before float64
	for _, s := range segments {
		sum += float64(s.count)
	}
	scale := 100 / max(float64(total), sum)
	for i := range segments {
		s := &segments[i]
		s.X, s.Width = fmt.Sprintf("%.1f", before*scale), fmt.Sprintf("%.1f", max(float64(s.count)*scale, 1))
		before += float64(s.count)
	}
	return segments
}

func fill(used, total int64) []segment { return bar(total, segment{Class: "ready", count: used}) }
