// Command plot draws the output of `bench --json` as SVG:
//
//	go run -C bench ./plot rounds <results.jsonl >rounds.svg
//	go run -C bench ./plot soak <results.jsonl >soak.svg
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/dfnode/dfnode/bench/internal/report"
)

func main() {
	if err := draw(strings.Join(os.Args[1:], " "), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "plot:", err)
		os.Exit(1)
	}
}

func draw(name string, saved io.Reader, svg io.Writer) error {
	add := map[string]func(*plot.Plot, map[string]report.Result) error{"rounds": addRounds, "soak": addSoak}[name]
	if add == nil {
		return errors.New("usage: plot rounds|soak <RESULTS >SVG")
	}
	latest := map[string]report.Result{}
	for lines := json.NewDecoder(saved); lines.More(); {
		var result report.Result
		if err := lines.Decode(&result); err != nil {
			return fmt.Errorf("the input is not from bench --json: %w", err)
		}
		latest[result.Workload] = result
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, vg.Points(8)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 225}, color.Gray{Y: 225}
	p.Add(grid)
	if err := add(p, latest); err != nil {
		return err
	}
	image, err := p.WriterTo(18*vg.Centimeter, 10*vg.Centimeter, "svg")
	if err == nil {
		_, err = image.WriteTo(svg)
	}
	return err
}

func addRounds(p *plot.Plot, latest map[string]report.Result) error {
	results := slices.SortedFunc(maps.Values(latest), func(a, b report.Result) int { return a.Workers - b.Workers })
	results = slices.DeleteFunc(results, func(r report.Result) bool { return !strings.HasPrefix(r.Workload, "rounds-") })
	var lines []any
	for _, system := range [][2]string{{"etcd", "etcd"}, {"dfnode", "dfnode"}, {"echo", "bare gRPC echo"}} {
		var points plotter.XYs
		for _, r := range results {
			if side, ran := r.Best(system[0]); ran && side.Value > 0 && r.Workers > 0 {
				points = append(points, plotter.XY{X: float64(r.Workers), Y: side.Value})
			}
		}
		if len(points) > 0 {
			lines = append(lines, system[1], points)
		}
	}
	if len(lines) == 0 || results[0].Workers == results[len(results)-1].Workers {
		return errors.New("the input needs results of bench --workloads rounds, for at least two sizes")
	}
	p.X.Label.Text, p.Y.Label.Text = "parties", "median round, ms"
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.X.Tick.Marker, p.Y.Tick.Marker = decades{}, decades{}
	err := plotutil.AddLinePoints(p, lines...)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/1.3, p.X.Max*1.3, p.Y.Min/1.5, p.Y.Max*1.5
	return err
}

// decades labels a logarithmic axis without exponents.
type decades struct{}

func (decades) Ticks(least, most float64) []plot.Tick {
	ticks := plot.LogTicks{}.Ticks(least, most)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = report.Number(tick.Value)
		}
	}
	return ticks
}

func addSoak(p *plot.Plot, latest map[string]report.Result) error {
	soak := latest["soak"]
	side, _ := soak.Best("dfnode")
	if len(side.Series) == 0 {
		return errors.New("the input has no result of bench --workloads soak")
	}
	var resident, anonymous, disk plotter.XYs
	for _, u := range side.Series {
		minutes := u.Seconds / 60
		resident = append(resident, plotter.XY{X: minutes, Y: u.Resident})
		anonymous = append(anonymous, plotter.XY{X: minutes, Y: u.Anonymous})
		disk = append(disk, plotter.XY{X: minutes, Y: u.Disk})
	}
	p.X.Label.Text, p.Y.Label.Text = "minutes", "MiB, at the node that uses most"
	err := plotutil.AddLines(p, "data directory", disk, "resident memory", resident, "of which not mapped from files", anonymous)
	p.Y.Min, p.Y.Max = 0, p.Y.Max*1.3 // room for the legend
	return err
}
