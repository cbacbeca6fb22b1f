package statuspage

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"
)

// maxParameterBytes fits any name or page token.
const maxParameterBytes = 1024

// The kinds of object, as the parameter "only" names them.
var kinds = []string{"jobs", "sync", "barriers", "locks", "graphs", "lists", "variables", "functions"}

// query is what a page shows: one job, a page of one kind of object, or else the overview.
type query struct {
	Prefix     string
	Only, From string
	Job        string
	Rank       int64 // where the job's table of tasks starts, or -1 to put trouble first
}

func parseQuery(values url.Values) (q query, err error) {
	for _, name := range []string{"prefix", "only", "from", "job", "rank"} {
		if value := values.Get(name); len(value) > maxParameterBytes || !utf8.ValidString(value) {
			return q, fmt.Errorf("%s must be UTF-8 of at most %d bytes", name, maxParameterBytes)
		}
	}
	switch job, only := values.Get("job"), values.Get("only"); {
	case job != "" && values.Has("rank"):
		rank, err := strconv.ParseInt(values.Get("rank"), 10, 64)
		if err != nil || rank < 0 {
			return q, fmt.Errorf("rank must be a number from 0, not %.40q", values.Get("rank"))
		}
		return query{Job: job, Rank: rank}, nil
	case job != "":
		return query{Job: job, Rank: -1}, nil
	case only == "":
		return query{Prefix: values.Get("prefix")}, nil
	case slices.Contains(kinds, only):
		return query{Prefix: values.Get("prefix"), Only: only, From: values.Get("from")}, nil
	default:
		return q, fmt.Errorf("only must be one of %q, not %.40q", kinds, only)
	}
}

// link is relative, so that the page works behind a proxy under any path.
func (q query) link() string {
	values := url.Values{}
	for name, value := range map[string]string{"prefix": q.Prefix, "only": q.Only, "from": q.From, "job": q.Job} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if q.Job != "" && q.Rank >= 0 {
		values.Set("rank", strconv.FormatInt(q.Rank, 10))
	}
	return "?" + values.Encode()
}

func jobLink(name string) string { return query{Job: name, Rank: -1}.link() }
