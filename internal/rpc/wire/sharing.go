package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// shareBytes is the size from which a value is worth more to share than to copy.
const shareBytes = 8 << 10

// UnmarshalSharing is proto.Unmarshal, except that large bytes fields point into data, which must not change.
func UnmarshalSharing(data []byte, message proto.Message) error {
	plain := 0 // data[:plain] has nothing to share
	for len(data)-plain >= shareBytes {
		number, kind, size := protowire.ConsumeField(data[plain:])
		if size < 0 {
			break
		}
		var field protoreflect.FieldDescriptor
		if size >= shareBytes && kind == protowire.BytesType {
			field = message.ProtoReflect().Descriptor().Fields().ByNumber(number)
		}
		if field == nil || field.IsMap() || field.Message() == nil && field.Kind() != protoreflect.BytesKind {
			plain += size
			continue
		}
		if err := merge(data[:plain], message); err != nil {
			return err
		}
		_, _, tagSize := protowire.ConsumeTag(data[plain:])
		value, _ := protowire.ConsumeBytes(data[plain+tagSize:])
		if err := share(message.ProtoReflect(), field, value[:len(value):len(value)]); err != nil {
			return err
		}
		data, plain = data[plain+size:], 0
	}
	return merge(data, message)
}

func merge(data []byte, message proto.Message) error {
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(data, message)
}

func share(m protoreflect.Message, field protoreflect.FieldDescriptor, value []byte) error {
	switch {
	case field.Message() != nil && field.IsList():
		return UnmarshalSharing(value, m.Mutable(field).List().AppendMutable().Message().Interface())
	case field.Message() != nil:
		return UnmarshalSharing(value, m.Mutable(field).Message().Interface())
	case field.IsList():
		m.Mutable(field).List().Append(protoreflect.ValueOfBytes(value))
	default:
		m.Set(field, protoreflect.ValueOfBytes(value))
	}
	return nil
}
