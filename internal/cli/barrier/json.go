package barrier

import "github.com/dfnode/dfnode/client"

type barrierJSON struct {
	Name                    string      `json:"name"`
	Ready                   int         `json:"ready"`
	Incomplete              int         `json:"incomplete"`
	Waiting                 int         `json:"waiting"`
	Closed                  bool        `json:"closed"`
	Cancelled               bool        `json:"cancelled"`
	WaitingInserts          int         `json:"waiting_inserts"`
	Leased                  int         `json:"leased"`
	Acknowledged            int64       `json:"acknowledged"`
	SetAside                int         `json:"set_aside"`
	Expired                 int64       `json:"expired"`
	OldestIncompleteSeconds float64     `json:"oldest_incomplete_seconds"`
	Bytes                   int64       `json:"bytes"`
	Components              []string    `json:"components"`
	Capacity                int         `json:"capacity,omitempty"`
	MaxIncomplete           int         `json:"max_incomplete,omitempty"`
	IncompleteTTLSeconds    float64     `json:"incomplete_ttl_seconds,omitempty"`
	MaxDeliveries           int         `json:"max_deliveries,omitempty"`
	DuplicateWindowSeconds  float64     `json:"duplicate_window_seconds,omitempty"`
	GroupSize               int         `json:"group_size,omitempty"`
	IncompleteCapacity      int         `json:"incomplete_capacity,omitempty"`
	KeptRounds              int         `json:"kept_rounds,omitempty"`
	InUnfilledGroups        int         `json:"in_unfilled_groups,omitempty"`
	MinVersion              int64       `json:"min_version,omitempty"`
	Dropped                 int64       `json:"dropped"`
	Late                    int64       `json:"late"`
	Shared                  int64       `json:"shared,omitempty"`
	Rounds                  int         `json:"rounds,omitempty"`
	Stages                  []stageJSON `json:"stages,omitempty"`
	IncompleteKeys          []any       `json:"incomplete_keys,omitempty"`
	SetAsideTuples          []any       `json:"set_aside_tuples,omitempty"`
}

type stageJSON struct {
	Reads       []string `json:"reads"`
	Writes      []string `json:"writes"`
	Waiting     int64    `json:"waiting"`
	Claimed     int64    `json:"claimed"`
	Done        int64    `json:"done"`
	IdleWorkers int      `json:"idle_workers"`
	Bottleneck  bool     `json:"bottleneck"`
}

func newBarrierJSON(info client.BarrierInfo) barrierJSON {
	var stages []stageJSON
	for _, stage := range info.Stages {
		stage.Reads = append([]string{}, stage.Reads...)
		stages = append(stages, stageJSON(stage))
	}
	return barrierJSON{
		Name: info.Name, Components: specNames(info.Components, info.ComponentNames), Closed: info.Closed, Cancelled: info.Cancelled,
		Ready: info.Ready, Incomplete: info.Incomplete, Waiting: info.WaitingTakes, WaitingInserts: info.WaitingInserts,
		Leased: info.Leased, Acknowledged: info.Acknowledged, SetAside: info.SetAside, Expired: info.Expired,
		OldestIncompleteSeconds: info.OldestIncompleteAge.Seconds(), Bytes: info.Bytes,
		Capacity: info.Capacity, MaxIncomplete: info.MaxIncomplete, MaxDeliveries: info.MaxDeliveries,
		IncompleteTTLSeconds: info.IncompleteTTL.Seconds(), DuplicateWindowSeconds: info.DuplicateWindow.Seconds(),
		GroupSize: info.GroupSize, IncompleteCapacity: info.IncompleteCapacity, KeptRounds: info.KeptRounds, InUnfilledGroups: info.InUnfilledGroups,
		MinVersion: info.MinVersion, Dropped: info.Dropped, Late: info.Late, Shared: info.Shared, Rounds: info.Rounds, Stages: stages,
	}
}
