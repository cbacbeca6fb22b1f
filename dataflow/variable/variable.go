// Package variable holds the rules of variables: named tensors with versions, written in atomic sets.
//
// A Variable never changes. Plan works out what an update would leave, and the owner stores that.
//
// This package is a part of the server. Programs use package client.
package variable

import (
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/tensor"
)

// overhead is what a variable counts besides its name, shape and elements.
const overhead = 320

// Variable is a variable at one version. An absent one has only its name.
type Variable struct {
	Name    string
	Version uint64
	Value   tensor.Tensor
}

// Exists reports whether the variable has a value.
func (v Variable) Exists() bool { return v.Value.DType() != 0 }

// Size estimates its bytes of memory.
func (v Variable) Size() int64 {
	if !v.Exists() {
		return 0
	}
	return int64(overhead + 2*len(v.Name) + 8*len(v.Value.Shape()) + len(v.Value.Bytes()))
}

// Save writes a variable that exists.
func (v Variable) Save(w *record.Writer) {
	w.Write(&statepb.Variable{Name: v.Name, Version: v.Version, Value: wire.TensorToProto(v.Value)})
}

// Load reads what Save wrote.
func Load(r *record.Reader) Variable {
	var saved statepb.Variable
	r.Read(&saved)
	value, err := wire.TensorFromProto(saved.Value)
	r.Fail(err)
	return Variable{Name: saved.Name, Version: saved.Version, Value: value}
}
