package barrier

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// option is a field of BarrierOptions. Zero is not set. The functions here go by the proto, so a new
// option needs no code of its own.
type option struct {
	field protoreflect.FieldDescriptor
	value any
}

// optionsOf returns every field, in the proto's order.
func optionsOf(options *pb.BarrierOptions) []option {
	message := options.ProtoReflect()
	fields := message.Descriptor().Fields()
	all := make([]option, fields.Len())
	for i := range all {
		field := fields.Get(i)
		if all[i] = (option{field, message.Get(field).Interface()}); field.Message() != nil {
			all[i].value = message.Get(field).Message().Interface().(*durationpb.Duration).AsDuration()
		}
	}
	return all
}

func (o option) isSet() bool { return !reflect.ValueOf(o.value).IsZero() }

func (o option) String() string {
	return fmt.Sprint(strings.NewReplacer("_", " ", "ttl", "TTL").Replace(string(o.field.Name())), " ", o.value)
}

// CheckDurations fails unless each duration among the options is one that a call may give.
func CheckDurations(options *pb.BarrierOptions) error {
	for _, o := range optionsOf(options) {
		if message := options.ProtoReflect(); o.field.Message() != nil && message.Has(o.field) {
			if _, err := wire.Duration(string(o.field.Name()), message.Get(o.field).Message().Interface().(*durationpb.Duration)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOptions(options *pb.BarrierOptions) error {
	for _, o := range optionsOf(options) {
		if value := reflect.ValueOf(o.value); value.CanInt() && value.Int() < 0 {
			return fault.Invalid.Errorf("%s is negative", o)
		}
	}
	return nil
}

// withDefaults returns a copy in which equal options are equal messages.
func withDefaults(asked *pb.BarrierOptions) *pb.BarrierOptions {
	options := cmp.Or(proto.CloneOf(asked), &pb.BarrierOptions{})
	for _, o := range optionsOf(options) {
		if !o.isSet() {
			options.ProtoReflect().Clear(o.field)
		} else if d, is := o.value.(time.Duration); is {
			options.ProtoReflect().Set(o.field, protoreflect.ValueOfMessage(durationpb.New(d).ProtoReflect()))
		}
	}
	options.MaxIncomplete = cmp.Or(options.MaxIncomplete, defaultMaxIncomplete)
	return options
}

// differences describes the options that wanted sets to another value than own has.
func differences(own, wanted *pb.BarrierOptions) (all []string) {
	has := optionsOf(own)
	for i, o := range optionsOf(wanted) {
		if o.isSet() && o.value != has[i].value {
			all = append(all, fmt.Sprint(has[i], ", not ", o))
		}
	}
	return all
}
