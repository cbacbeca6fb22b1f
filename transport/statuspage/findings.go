package statuspage

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/plain"
)

// maxFindings are read, and shownFindings of them shown.
const maxFindings, shownFindings = 10_000, 50

func lasting(age *durationpb.Duration) bool { return age.AsDuration() >= wire.Patience }

// sections gives the part of the page for each kind of finding.
var sections = map[string]string{"sync point": "sync", "barrier": "barriers", "lock": "locks", "list": "lists", "graph": "graphs"}

// finding is a line at the top of the page.
type finding struct{ *pb.Finding }

// Subject starts its sentence.
func (f finding) Subject() string { return plain.Capitalize(f.Kind) }

// Link is empty for what has no place of its own.
func (f finding) Link() string {
	if f.Kind == "job" {
		return jobLink(f.Name)
	} else if only := sections[f.Kind]; only != "" {
		return query{Only: only, Prefix: f.Name}.link()
	}
	return ""
}

func (v *view) addFindings(found ...*pb.Finding) {
	for _, f := range found {
		v.Findings = append(v.Findings, finding{f})
	}
	slices.SortStableFunc(v.Findings, func(a, b finding) int { return urgencyOf(b.Severe) - urgencyOf(a.Severe) })
}

// loadFindings comes before the rest, which it orders.
func (v *view) loadFindings(r reader) error {
	found, _, err := pages(r, pb.FindingService_ListFindings_FullMethodName, (*pb.ListFindingsResponse).GetFindings, func(size int64, token string) proto.Message {
		return &pb.ListFindingsRequest{Prefix: cmp.Or(v.Query.Job, v.Query.Prefix), PageSize: size, PageToken: token}
	}).upTo(maxFindings, "")
	if fault.Unimplemented.Has(err) {
		v.addFindings(&pb.Finding{Kind: "cluster", Text: "checks its jobs and other objects only once every node is upgraded."})
		return nil
	}
	v.addFindings(slices.DeleteFunc(found, func(f *pb.Finding) bool {
		return v.Query.Job != "" && f.Kind != "limit" && (f.Kind != "job" || f.Name != v.Query.Job)
	})...)
	return err
}

// troubled returns the names of the objects of a kind that the overview puts first.
func (v *view) troubled(kind string) (names []string) {
	for _, f := range v.Findings {
		if f.Kind == kind && len(names) < overviewRows {
			names = append(names, f.Name)
		}
	}
	return names
}

// findingOf returns a job's, or nil.
func (v *view) findingOf(job string) *pb.Finding {
	if i := slices.IndexFunc(v.Findings, func(f finding) bool { return f.Kind == "job" && f.Name == job }); i >= 0 {
		return v.Findings[i].Finding
	}
	return nil
}

// ShownFindings returns as many as there is room for.
func (v *view) ShownFindings() []finding { return v.Findings[:min(len(v.Findings), shownFindings)] }

// usage is a limit of the cluster with its use.
type usage struct {
	Title, Used, Most string
	used, most        int64
}

// Bar shows the share in use.
func (u usage) Bar() []segment { return fill(u.used, u.most) }

// Usage is empty if the limits could not be read.
func (v *view) Usage() []usage {
	if v.Limits == nil {
		return nil
	}
	of := func(title string, format func(int64) string, used, most int64) usage {
		return usage{title, format(used), format(most), used, most}
	}
	used, most := v.Limits.Usage, v.Limits.Limits
	return []usage{
		of("State", size, used.GetStateBytes(), most.GetMaxStateBytes()),
		of("Objects", plain.Number, used.GetObjects(), most.GetMaxObjects()),
		of("Callers", plain.Number, used.GetCallers(), most.GetMaxCallers()),
		of("Waits", plain.Number, used.GetWaits(), most.GetMaxWaits()),
	}
}

// Health is the page's mood, as a class of the style sheet.
func (v *view) Health() string {
	if slices.ContainsFunc(v.Findings, func(f finding) bool { return f.Severe }) {
		return "bad"
	} else if len(v.Findings) > 0 {
		return "warn"
	}
	return "good"
}
