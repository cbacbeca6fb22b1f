package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dfnode/dfnode/internal/fault"
)

// MaxFields bounds the fields of a request at all depths, each element of a list that is not packed
// counting as one. An empty message is two bytes on the wire, and over a hundred once decoded.
const MaxFields = 4 * MaxKeys

// ScanFields looks through an encoded message without allocating for it. It refuses one over
// MaxFields, and reports whether any field, at any depth, is unknown. What is malformed is left to the decoder.
func ScanFields(message protoreflect.MessageDescriptor, encoded []byte) (unknown bool, err error) {
	var s fieldScan
	if s.walk(message.Fields(), encoded); s.count > MaxFields {
		return false, fault.Limit.Errorf("the %s is over the limit of %d fields and list elements; send less at a time", message.Name(), MaxFields)
	}
	return s.unknown, nil
}

type fieldScan struct {
	count   int
	unknown bool
}

func (s *fieldScan) walk(fields protoreflect.FieldDescriptors, encoded []byte) {
	var field protoreflect.FieldDescriptor
	for len(encoded) > 0 && s.count <= MaxFields {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return
		}
		if field == nil || field.Number() != number {
			field = fields.ByNumber(number)
		}
		if s.count++; field == nil {
			s.unknown = true
		} else if inner := field.Message(); inner != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			body, _ := protowire.ConsumeBytes(encoded[tagSize:])
			s.walk(inner.Fields(), body)
		}
		encoded = encoded[size:]
	}
}
