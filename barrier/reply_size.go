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
func (b *holdings) receivable(from *tuples, wanted int, trim bool, limit consume.Limit) (count int, err error) {
	if limit == 0 {
		return wanted, nil
	}
	size, counted := b.framingOf(b.All()), 0
	for r, position := range from.all() {
		if counted == wanted {
			break
		}
		size, counted = size+b.encodedSize(r, position, b.All()), counted+1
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

// receivableGroups is receivable, in whole groups.
func (b *holdings) receivableGroups(from *tuples, wanted int, trim bool, limit consume.Limit) (int, error) {
	count, err := b.receivable(from, b.wholeGroups(from, wanted), trim, limit)
	if whole := b.wholeGroups(from, count); whole != count {
		return b.receivable(from, whole, false, limit)
	}
	return count, err
}

// framingOf bounds a reply with some components and no tuples.
func (d *Definition) framingOf(components Set) int64 {
	size := int64(replyFraming)
	for _, component := range components.Members() {
		if size += consume.TensorFraming(1 + len(d.Components[component].Shape)); len(d.Names) > 0 {
			size += 2 + int64(len(d.label(component)))
		}
	}
	return size
}

// encodedSize is what some components of one tuple add to a Tuples message.
func (b *holdings) encodedSize(r *Run, position int, components Set) int64 {
	components &= r.Has()
	size := 1 + protowire.SizeBytes(len(r.Keys()[position])) + protowire.SizeVarint(uint64(r.Index)) + protowire.SizeVarint(uint64(r.Returns+1))
	if b.labelled {
		size += 1 + protowire.SizeBytes(len(r.Group)) + protowire.SizeVarint(uint64(r.Version))
	}
	if b.incomplete.byState != nil || b.grouped() {
		size += protowire.SizeVarint(uint64(b.All())) // for what it lacks
	}
	for component, spec := range b.Components {
		if !components.covers(only(component)) {
			continue
		}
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
