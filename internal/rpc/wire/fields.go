package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// MaxFields bounds the fields of a request at all depths, each element of a list that is not packed
// counting as one. An empty message is two bytes on the wire, and over a hundred once decoded.
const MaxFields = 4 * MaxKeys

// Need is the highest format level among the fields and enum values of a message, and the first that has it.
type Need struct {
	Level uint32
	// Part is nil for UnknownLevel, and for level 1.
	Part protoreflect.Descriptor
}

// ScanFields looks through an encoded message without allocating for it. It refuses one over
// MaxFields. What is malformed is left to the decoder.
func ScanFields(message protoreflect.MessageDescriptor, encoded []byte) error {
	_, err := ScanAtLevel(message, encoded, UnknownLevel)
	return err
}

// ScanAtLevel is ScanFields as a release that knows only that level does it. It finds what the message needs.
func ScanAtLevel(message protoreflect.MessageDescriptor, encoded []byte, level uint32) (Need, error) {
	s := fieldScan{level: level, need: Need{Level: 1}}
	if s.walk(message.Fields(), encoded); s.count > MaxFields {
		return Need{}, fault.Limit.Errorf("the %s is over the limit of %d fields and list elements; send less at a time", message.Name(), MaxFields)
	}
	return s.need, nil
}

type fieldScan struct {
	level uint32
	count int
	need  Need
}

func (s *fieldScan) walk(fields protoreflect.FieldDescriptors, encoded []byte) {
	var field protoreflect.FieldDescriptor
	var covered bool
	for len(encoded) > 0 && s.count <= MaxFields {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return
		}
		if field == nil || field.Number() != number {
			field = fields.ByNumber(number)
			covered = field != nil && s.note(field) <= s.level
		}
		_, _, tagSize := protowire.ConsumeTag(encoded)
		body := encoded[tagSize:size]
		if kind == protowire.BytesType {
			body, _ = protowire.ConsumeBytes(body)
		}
		switch s.count++; {
		case field == nil:
			s.need = Need{Level: UnknownLevel}
		case !covered:
		case field.Message() != nil && kind == protowire.BytesType:
			s.walk(field.Message().Fields(), body)
		case field.Enum() != nil && (kind == protowire.VarintType || field.IsList()):
			s.noteValues(field.Enum(), body)
		}
		encoded = encoded[size:]
	}
}

func (s *fieldScan) note(part protoreflect.Descriptor) (level uint32) {
	if level = Level(part); level > s.need.Level {
		s.need = Need{level, part}
	}
	return level
}

func (s *fieldScan) noteValues(enum protoreflect.EnumDescriptor, varints []byte) {
	for number, size := protowire.ConsumeVarint(varints); size > 0; number, size = protowire.ConsumeVarint(varints) {
		if value := enum.Values().ByNumber(protoreflect.EnumNumber(number)); value != nil {
			s.note(value)
		}
		varints = varints[size:]
	}
}
