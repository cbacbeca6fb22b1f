package fsm

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/graph"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const functions kind[functionObject] = "function"

const functionOverhead = 256

// functionObject is a layout under a name. It never changes, and nothing waits on it.
type functionObject struct {
	name   string
	layout *graph.Layout
}

func loadFunction(r *record.Reader) object {
	var saved statepb.Function
	r.Read(&saved)
	return functionObject{saved.Name, graph.LoadLayout(r, saved.Layout)}
}

func (f functionObject) Save(w *record.Writer) {
	w.Write(&statepb.Function{Name: f.name, Layout: f.layout.ID()})
	f.layout.Save(w)
}

func (f functionObject) Size() int64               { return functionOverhead + int64(len(f.name)) }
func (f functionObject) shared() sharedPart        { return f.layout }
func (f functionObject) copy() object              { return f }
func (functionObject) Deadline() time.Duration     { return ordered.Never }
func (functionObject) advance(*tx)                 {}
func (functionObject) restored(*tx)                {}
func (functionObject) withdraw(*tx, uint64) string { return "" }

func (f functionObject) describe(uint64) *pb.Function {
	return &pb.Function{Name: f.name, Nodes: int64(len(f.layout.Nodes())), Bytes: f.layout.Size()}
}

// compile lays out the nodes of an object that is about to be made. Making it uses up the revision that
// serves as the layout's ID.
func (t *tx) compile(nodes []*pb.GraphNode) (*graph.Layout, error) {
	return graph.Compile(t.lastRevision+1, nodes)
}

func addFunction(t *tx, request *pb.AddFunctionRequest) (outcome, error) {
	if err := functions.checkFree(t.state, request.Name); err != nil {
		return outcome{}, err
	}
	layout, err := t.compile(request.Nodes)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.AddFunctionResponse{}), functions.create(t, request.Name, functionObject{request.Name, layout}, "")
}

func removeFunction(t *tx, request *pb.RemoveFunctionRequest) (outcome, error) {
	return done(&pb.RemoveFunctionResponse{}), functions.remove(t, request.Name)
}

func getFunction(s *state, request *pb.GetFunctionRequest) (proto.Message, error) {
	f, revision, err := functions.get(s, request.Name)
	if err != nil {
		return nil, err
	}
	return &pb.GetFunctionResponse{Function: f.describe(revision), Nodes: f.layout.Nodes()}, nil
}

func listFunctions(s *state, request *pb.ListFunctionsRequest) (proto.Message, error) {
	all := described(functions.list(s, request.Prefix, request.PageToken), functionObject.describe)
	items, next, err := pageOf(request.PageSize, all, (*pb.Function).GetName)
	return &pb.ListFunctionsResponse{Functions: items, NextPageToken: next}, err
}
