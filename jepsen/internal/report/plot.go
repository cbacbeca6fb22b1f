package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// The plots share one time axis, in the units of the page's SVG.
const (
	plotWidth   = 1000
	plotHeight  = 200
	labelHeight = 15
	letterWidth = 6.5
	// Latency is on a logarithmic scale over these powers of ten of a second.
	fastestPower, slowestPower = -4, 2
	rateBuckets                = 150
)

type plots struct {
	Width, Height float64
	Times         []tick
	Bands         []band
	LabelsHeight  float64
	Charts        []chart
}

type tick struct {
	At    float64
	Label string
}

// band is a fault, with its name on the first row that has room.
type band struct {
	history.Op
	X, Width, LabelY float64
}

type chart struct {
	Title  string
	Levels []tick
	Series []series
}

type series struct{ Class, Path string }

// Classes are the outcomes as they are coloured, the rarest last so that it is drawn on top.
func (plots) Classes() []string { return []string{"ok", "refused", "no-effect", "unknown"} }

func classOf(op history.Op) string {
	switch op.Outcome {
	case history.OK, history.NoEffect, history.Unknown:
		return strings.ReplaceAll(op.Outcome, " ", "-")
	}
	return "refused"
}

func plot(r Run) plots {
	length := max(r.length(), time.Second)
	x := func(at time.Duration) float64 { return math.Round(10*plotWidth*float64(at)/float64(length)) / 10 }
	p := plots{Width: plotWidth, Height: plotHeight}
	step := roundUp(length.Seconds() / 12)
	for i := 0.0; i*step <= length.Seconds(); i++ {
		p.Times = append(p.Times, tick{x(time.Duration(i * step * float64(time.Second))), fmt.Sprintf("%.4g s", i*step)})
	}
	var rowEnds []float64
	for _, op := range r.landed() {
		b := band{Op: op, X: x(op.Call), Width: max(x(op.Return-op.Call), 1)}
		row := slices.IndexFunc(rowEnds, func(end float64) bool { return end < b.X })
		if row < 0 {
			row, rowEnds = len(rowEnds), append(rowEnds, 0)
		}
		rowEnds[row], b.LabelY = b.X+max(b.Width, letterWidth*float64(len(op.Kind)+1)), float64(row*labelHeight)
		p.Bands = append(p.Bands, b)
	}
	p.LabelsHeight = float64(len(rowEnds) * labelHeight)
	calls := r.calls()
	p.Charts = []chart{latencies(calls, p.Classes(), x), rates(calls, length)}
	return p
}

// latencies draws at most one dot of a class in a place, so the page stays small however long the run.
func latencies(calls []history.Op, classes []string, x func(time.Duration) float64) chart {
	y := func(power float64) float64 {
		return math.Round(plotHeight * (slowestPower - min(max(power, fastestPower), slowestPower)) / (slowestPower - fastestPower))
	}
	c := chart{Title: "Latency of each operation, by when it began; waits included"}
	for i, label := range []string{"0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"} {
		c.Levels = append(c.Levels, tick{y(float64(fastestPower + i)), label})
	}
	dots := map[string][]string{}
	for _, op := range calls {
		if op.Untimed {
			continue
		}
		dots[classOf(op)] = append(dots[classOf(op)], fmt.Sprintf("M%.0f %.0fh0", x(op.Call), y(math.Log10((op.Return-op.Call).Seconds()))))
	}
	for _, class := range classes {
		slices.Sort(dots[class])
		c.Series = append(c.Series, series{"dots " + class, strings.Join(slices.Compact(dots[class]), "")})
	}
	return c
}

func rates(calls []history.Op, length time.Duration) chart {
	var perSecond [rateBuckets]float64
	bucket := length/rateBuckets + 1
	for _, op := range calls {
		if op.Outcome != history.NoEffect && op.Outcome != history.Unknown {
			perSecond[op.Return/bucket] += 1 / bucket.Seconds()
		}
	}
	const levels = 4
	step := roundUp(max(slices.Max(perSecond[:]), levels) / levels)
	c := chart{Title: "Operations answered each second"}
	for level := range levels + 1 {
		c.Levels = append(c.Levels, tick{plotHeight * (1 - float64(level)/levels), fmt.Sprint(float64(level) * step)})
	}
	var points []string
	for i, rate := range perSecond {
		points = append(points, fmt.Sprintf("%.1f %.1f", (float64(i)+0.5)*plotWidth/rateBuckets, plotHeight*(1-rate/(levels*step))))
	}
	c.Series = []series{{"line ok", "M" + strings.Join(points, "L")}}
	return c
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least value.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= value {
			return factor * power
		}
	}
	return 10 * power
}
