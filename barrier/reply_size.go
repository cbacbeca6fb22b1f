package barrier

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/tensor"
)

// replyFraming bounds the tags and lengths of a reply, with its lease.
const replyFraming = 32

// receivable counts how many of the oldest tuples, up to wanted, a caller can receive. It fails unless that
// is all of them, or with trim at least one. It counts each tuple exactly, so as not to refuse what a caller
// with gRPC's defaults would have received.
func (d *Definition) receivable(from *tuples, wanted int, trim bool, limit consume.Limit) (count int, err error) {
	if limit == 0 {
		return wanted, nil
	}
	size, counted := int64(replyFraming), 0
	for _, spec := range d.Components {
		size += consume.TensorFraming(1 + len(spec.Shape))
	}
	for r, position := range from.all() {
		if counted == wanted {
			break
		}
		size, counted = size+d.encodedSize(r, position), counted+1
		if limit.Allows(size) {
			count++
		} else if trim {
			break
		}
	}
	if count == wanted || trim && count > 0 {
		return count, nil
	}
	return 0, limit.Check(size)
}

// encodedSize is what one tuple adds to a Tuples message.
func (d *Definition) encodedSize(r *Run, position int) int64 {
	size := 1 + protowire.SizeBytes(len(r.Keys()[position])) + protowire.SizeVarint(uint64(r.Index)) + protowire.SizeVarint(uint64(r.Returns+1))
	for component, spec := range d.Components {
		value := r.Values(component)[position]
		size += len(value.Bytes())
		for axis, extent := range spec.Shape {
			if extent == tensor.Varying {
				size += protowire.SizeVarint(uint64(value.Shape()[axis]))
			}
		}
	}
	return int64(size)
}
