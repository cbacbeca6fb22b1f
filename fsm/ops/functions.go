package ops

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/graph"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const functions fsm.Kind[functionObject] = "function"

const functionOverhead = 256

// functionObject is a layout under a name. It never changes, and nothing waits on it.
type functionObject struct {
	name   string
	layout *graph.Layout
}

func loadFunction(r *record.Reader) fsm.Object {
	var saved statepb.Function
	r.Read(&saved)
	return functionObject{saved.Name, graph.LoadLayout(r, saved.Layout)}
}

func (f functionObject) Save(w *record.Writer) {
	w.Write(&statepb.Function{Name: f.name, Layout: f.layout.ID()})
	f.layout.Save(w)
}

func (f functionObject) Size() int64                 { return functionOverhead + int64(len(f.name)) }
func (f functionObject) Shared() fsm.SharedPart      { return f.layout }
func (f functionObject) Clone() fsm.Object           { return f }
func (functionObject) Deadline() time.Duration       { return ordered.Never }
func (functionObject) Proceed(*fsm.Tx)               {}
func (functionObject) AfterRestore(*fsm.Tx)          {}
func (functionObject) Forget(*fsm.Tx, uint64) string { return "" }

func (f functionObject) describe(uint64) *pb.Function {
	return &pb.Function{Name: f.name, Nodes: int64(len(f.layout.Nodes())), Bytes: f.layout.Size()}
}

// compile lays out the nodes of an object that is about to be made. Making it uses up the revision that
// serves as the layout's ID.
func compile(t *fsm.Tx, nodes []*pb.GraphNode) (*graph.Layout, error) {
	return graph.Compile(t.Revision()+1, nodes)
}

func addFunction(t *fsm.Tx, request *pb.AddFunctionRequest) (fsm.Outcome, error) {
	if err := functions.CheckFree(t.State, request.Name); err != nil {
		return fsm.Outcome{}, err
	}
	layout, err := compile(t, request.Nodes)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.AddFunctionResponse{}), functions.Create(t, request.Name, functionObject{request.Name, layout}, "")
}

func removeFunction(t *fsm.Tx, request *pb.RemoveFunctionRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.RemoveFunctionResponse{}), functions.Remove(t, request.Name)
}

func getFunction(s *fsm.State, request *pb.GetFunctionRequest) (proto.Message, error) {
	f, revision, err := functions.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	return &pb.GetFunctionResponse{Function: f.describe(revision), Nodes: f.layout.Nodes()}, nil
}

func listFunctions(s *fsm.State, request *pb.ListFunctionsRequest) (proto.Message, error) {
	all := described(functions.List(s, request.Prefix, request.PageToken), functionObject.describe)
	items, next, err := pageOf(request.PageSize, all, (*pb.Function).GetName)
	return &pb.ListFunctionsResponse{Functions: items, NextPageToken: next}, err
}
