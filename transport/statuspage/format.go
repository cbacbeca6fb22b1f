package statuspage

import (
	"fmt"
	"html/template"
	"math"
	"slices"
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
		"text": plain.Text, "lines": lines, "word": word, "number": plain.Number, "count": plain.Count, "size": size,
		"age": age, "duration": plain.Duration, "ranges": plain.Ranges, "numbered": plain.Numbered, "spec": spec, "value": value,
		"fill": fill, "lasting": lasting, "jobLink": jobLink, "absencesAt": absencesAt, "short": short,
		"goodput": func(g *pb.Goodput) string { return fmt.Sprintf("%.0f%%", math.Floor(100*wire.GoodputShare(g))) },
		"cost":    func(d *durationpb.Duration) string { return d.AsDuration().Round(10 * time.Millisecond).String() },
		"comma":   func(n int) string { return plain.Number(int64(n)) },
		"minus":   func(total int64, shown int) int64 { return total - int64(shown) },
	}
}

func lines(stderr string) string { return strings.Join(plain.Lines(stderr), "\n") }

func word(value protoreflect.Enum) string { return strings.ReplaceAll(wire.EnumWord(value), "_", " ") }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func age(d *durationpb.Duration) string { return plain.Duration(d.AsDuration()) }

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
	// Title is shown on hover, and starts with name.
	Title, name string
	count       int64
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
