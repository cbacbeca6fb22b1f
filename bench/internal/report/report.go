// Package report holds the results of the benchmarks, as they are printed and saved.
package report

import (
	"maps"
	"math"
	"slices"
	"strconv"
)

// Sample is one run on one side. A zero field was not measured.
type Sample struct {
	// Value is in the workload's unit.
	Value float64 `json:"value"`
	P50   float64 `json:"p50_ms,omitempty"`
	P99   float64 `json:"p99_ms,omitempty"`
	// ServerCPU covers all three nodes, and ClientCPU all clients, for one operation.
	ServerCPU float64 `json:"server_cpu_us,omitempty"`
	ClientCPU float64 `json:"client_cpu_us,omitempty"`
	// OtherCores is how many cores the rest of the machine kept busy.
	OtherCores float64 `json:"other_cores,omitempty"`
	// Elections counts the terms that began unprovoked.
	Elections int `json:"elections,omitempty"`
	// Extra has further figures, with their units in their names.
	Extra  map[string]float64 `json:"extra,omitempty"`
	Series []Usage            `json:"series,omitempty"`
}

// Usage is the most that any node used at one moment.
type Usage struct {
	Seconds   float64 `json:"seconds"`
	Resident  float64 `json:"resident_mib"`
	Anonymous float64 `json:"anonymous_mib"`
	Disk      float64 `json:"disk_mib"`
}

// Side sums up the runs of one system, with one choice of endpoints.
type Side struct {
	System string `json:"system"`
	// Endpoints is all, leader or pinned, where that applies.
	Endpoints string `json:"endpoints,omitempty"`
	// Sample has the median of each figure, but all the elections and the last series.
	Sample
	Min  float64   `json:"min"`
	Max  float64   `json:"max"`
	Runs []float64 `json:"runs"`
}

// Result is one workload.
type Result struct {
	Workload string `json:"workload"`
	// Ratio compares dfnode with the best side of the system Against. Above 1, dfnode is better.
	Ratio   float64 `json:"ratio,omitempty"`
	Against string  `json:"against,omitempty"`
	Must    float64 `json:"must,omitempty"`
	Aim     float64 `json:"aim,omitempty"`
	// Missed says that Ratio is below Must.
	Missed bool `json:"missed,omitempty"`
	// Unit is that of each value. More is better for a rate, and less for any other.
	Unit string `json:"unit"`
	// Clients and Workers are the connections, and the writers, parties or joiners on them.
	Clients int `json:"clients,omitempty"`
	Workers int `json:"workers,omitempty"`
	// Flags are those given to the command.
	Flags []string `json:"flags,omitempty"`
	Sides []Side   `json:"sides"`
}

// Summarize sums up at least one run.
func Summarize(system, endpoints string, runs []Sample) Side {
	side := Side{System: system, Endpoints: endpoints}
	middle := func(figure func(Sample) float64) float64 {
		values := make([]float64, len(runs))
		for i, run := range runs {
			values[i] = figure(run)
		}
		slices.Sort(values)
		return Round((values[len(values)/2] + values[(len(values)-1)/2]) / 2)
	}
	side.Sample = Sample{
		Value:      middle(func(s Sample) float64 { return s.Value }),
		P50:        middle(func(s Sample) float64 { return s.P50 }),
		P99:        middle(func(s Sample) float64 { return s.P99 }),
		ServerCPU:  middle(func(s Sample) float64 { return s.ServerCPU }),
		ClientCPU:  middle(func(s Sample) float64 { return s.ClientCPU }),
		OtherCores: middle(func(s Sample) float64 { return s.OtherCores }),
		Extra:      maps.Clone(runs[0].Extra),
		Series:     runs[len(runs)-1].Series,
	}
	for name := range side.Extra {
		side.Extra[name] = middle(func(s Sample) float64 { return s.Extra[name] })
	}
	for _, run := range runs {
		side.Runs = append(side.Runs, Round(run.Value))
		side.Elections += run.Elections
	}
	side.Min, side.Max = slices.Min(side.Runs), slices.Max(side.Runs)
	return side
}

// Round keeps four digits.
func Round(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return rounded
}

// Best returns the better side of a system.
func (r *Result) Best(system string) (best Side, found bool) {
	for _, side := range r.Sides {
		if side.System == system && (!found || r.advantage(side, best) > 1) {
			best, found = side, true
		}
	}
	return best, found
}

func (r *Result) advantage(a, b Side) float64 {
	if r.isRate() {
		return a.Value / b.Value
	}
	return b.Value / a.Value
}

// Compare sets the ratio, if both systems ran. It rounds down, so rounding meets no target.
func (r *Result) Compare(against string) {
	ours, ran := r.Best("dfnode")
	if theirs, found := r.Best(against); ran && found {
		r.Against, r.Ratio = against, math.Floor(r.advantage(ours, theirs)*1000)/1000
		r.Missed = r.Ratio < r.Must
	}
}
