package wire

import (
	"math"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// UnknownLevel is the level of a method or field that this release does not have.
const UnknownLevel = math.MaxUint32

// Level returns the format level that introduced a method, field or enum value.
func Level(d protoreflect.Descriptor) uint32 {
	options := d.Options()
	if !options.ProtoReflect().IsValid() {
		return 1
	}
	option := pb.E_Level
	switch d.(type) {
	case protoreflect.MethodDescriptor:
		return max(1, proto.GetExtension(options, pb.E_Operation).(*pb.Operation).GetLevel())
	case protoreflect.EnumValueDescriptor:
		option = pb.E_ValueLevel
	}
	return max(1, proto.GetExtension(options, option).(uint32))
}

// valueLevel leaves a number that the enum lacks to the handler, which refuses it under every release.
func valueLevel(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) uint32 {
	if value := enum.Values().ByNumber(number); value != nil {
		return Level(value)
	}
	return 1
}

// AtLevel returns the message without what later levels introduced. It copies the message only if there is any.
func AtLevel[M proto.Message](message M, level uint32) M {
	found := false
	eachAbove(message.ProtoReflect(), level, func(protoreflect.Message, protoreflect.FieldDescriptor) { found = true })
	if found {
		message = proto.CloneOf(message)
		eachAbove(message.ProtoReflect(), level, protoreflect.Message.Clear)
	}
	return message
}

func eachAbove(message protoreflect.Message, level uint32, visit func(protoreflect.Message, protoreflect.FieldDescriptor)) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case isAbove(field, value, level):
			visit(message, field)
		case field.Message() != nil:
			eachElement(field, value, func(element protoreflect.FieldDescriptor, value protoreflect.Value) {
				if element.Message() != nil {
					eachAbove(value.Message(), level, visit)
				}
			})
		}
		return true
	})
}

func isAbove(field protoreflect.FieldDescriptor, value protoreflect.Value, level uint32) bool {
	return Level(field) > level || field.Enum() != nil && !field.IsList() && valueLevel(field.Enum(), value.Enum()) > level
}

// eachElement visits a field's value, the elements of its list, or the keys and values of its map.
func eachElement(field protoreflect.FieldDescriptor, value protoreflect.Value, visit func(protoreflect.FieldDescriptor, protoreflect.Value)) {
	switch {
	case field.IsMap():
		value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			visit(field.MapKey(), key.Value())
			visit(field.MapValue(), value)
			return true
		})
	case field.IsList():
		for i, list := 0, value.List(); i < list.Len(); i++ {
			visit(field, list.Get(i))
		}
	default:
		visit(field, value)
	}
}

// What EstimateSize counts for each value, and for a string that stands alone.
const (
	valueSize = 8
	textSize  = 56
)

// EstimateSize returns about the bytes of a message, and the same under every release that knows the
// level. It leaves out later fields, and counts a fixed amount for a string outside a list or map, which
// may be a sentence that is reworded some day.
func EstimateSize(message proto.Message, level uint32) int64 {
	return estimate(message.ProtoReflect(), level)
}

func estimate(message protoreflect.Message, level uint32) (size int64) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case isAbove(field, value, level):
		case field.Kind() == protoreflect.StringKind && !field.IsList():
			size += valueSize + textSize
		default:
			eachElement(field, value, func(element protoreflect.FieldDescriptor, value protoreflect.Value) {
				switch size += valueSize; element.Kind() {
				case protoreflect.StringKind:
					size += int64(len(value.String()))
				case protoreflect.BytesKind:
					size += int64(len(value.Bytes()))
				case protoreflect.MessageKind:
					size += estimate(value.Message(), level)
				}
			})
		}
		return true
	})
	return size
}
