package client

import (
	"context"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// Finding is something that has failed, or is held up.
type Finding struct {
	// Kind is cluster, node, limit, job, sync point, barrier, lock, list or graph. The first and the third have no Name.
	Kind, Name string
	// Severe says that it is failing, and not merely waiting.
	Severe bool
	// Text follows the kind and the name in a sentence.
	Text string
}

func findingFromProto(f *pb.Finding) Finding {
	return Finding{f.GetKind(), f.GetName(), f.GetSevere(), f.GetText()}
}

// Findings yields those of the limits, and of the objects whose names start with prefix. [Status] has those of the nodes.
func (c *Client) Findings(ctx context.Context, prefix string) iter.Seq2[Finding, error] {
	return paged(findingFromProto, func(token string) ([]*pb.Finding, string, error) {
		response, err := invoke[pb.ListFindingsResponse](ctx, c, pb.FindingService_ListFindings_FullMethodName, &pb.ListFindingsRequest{Prefix: prefix, PageToken: token})
		return response.GetFindings(), response.GetNextPageToken(), err
	})
}
