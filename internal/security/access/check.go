package access

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// checks holds the operations that let others than admins in. One that does not fit its request is left
// out, which closes the method; a test finds it.
var checks = sync.OnceValue(func() map[string]*check {
	compiled := map[string]*check{}
	for _, method := range wire.Operations() {
		if c, err := compile(method); err == nil && !wire.Operation(method).GetAdmin() {
			compiled[method] = c
		}
	}
	return compiled
})

// check is an operation with its fields looked up.
type check struct {
	request            protoreflect.MessageType
	read, write, dials selectors
	listing            *listing
	needed             []protowire.Number // the request's own fields that lead to any of those
}

type listing struct{ prefix, token, nextToken protoreflect.FieldDescriptor }

// selector finds names at the first of its paths that has any.
type selector struct {
	paths    []path
	optional bool
}

type (
	selectors []selector
	path      []protoreflect.FieldDescriptor
)

func compile(method string) (_ *check, err error) {
	descriptor, op, c := wire.Method(method), wire.Operation(method), &check{}
	if c.request, err = protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName()); err != nil {
		return nil, err
	}
	for into, text := range map[*selectors]string{&c.read: op.GetRead(), &c.write: op.GetWrite(), &c.dials: op.GetDials()} {
		if *into, err = c.parse(text); err != nil {
			return nil, err
		}
	}
	if op.GetListing() {
		in, out := descriptor.Input().Fields(), descriptor.Output().Fields()
		l := listing{in.ByName("prefix"), in.ByName("page_token"), out.ByName("next_page_token")}
		if l.prefix == nil || l.token == nil || l.nextToken == nil {
			return nil, fmt.Errorf("%s lacks prefix, page_token or next_page_token", method)
		}
		c.listing, c.needed = &l, append(c.needed, l.prefix.Number(), l.token.Number())
	}
	return c, nil
}

func (c *check) parse(text string) (all selectors, err error) {
	for word := range strings.FieldsSeq(text) {
		var s selector
		word, s.optional = strings.CutSuffix(word, "?")
		for dotted := range strings.SplitSeq(word, "|") {
			var p path
			message := c.request.Descriptor()
			for name := range strings.SplitSeq(dotted, ".") {
				if message == nil || message.Fields().ByTextName(name) == nil {
					return nil, fmt.Errorf("%s has no field %s", c.request.Descriptor().Name(), dotted)
				}
				p = append(p, message.Fields().ByTextName(name))
				message = p[len(p)-1].Message()
			}
			if p[len(p)-1].Kind() != protoreflect.StringKind || slices.ContainsFunc(p, protoreflect.FieldDescriptor.IsMap) {
				return nil, fmt.Errorf("%s does not lead to a string through messages and lists", dotted)
			}
			s.paths, c.needed = append(s.paths, p), append(c.needed, p[0].Number())
		}
		all = append(all, s)
	}
	return all, nil
}

// decode leaves the bulk of a request, such as its tensors, alone. The rest goes through the decoder
// that the state machine uses, so that both see the same names in a field that is sent twice.
func (c *check) decode(request []byte) (protoreflect.Message, error) {
	message := c.request.New()
	needed, wellFormed := keepFields(request, c.needed)
	if err := wire.ScanFields(message.Descriptor(), needed); err != nil {
		return nil, err
	}
	if !wellFormed || proto.Unmarshal(needed, message.Interface()) != nil {
		return nil, fault.Invalid.Errorf("the request is not a well-formed %s with UTF-8 strings", message.Descriptor().Name())
	}
	return message, nil
}

func keepFields(message []byte, numbers []protowire.Number) (kept []byte, wellFormed bool) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		}
		if slices.Contains(numbers, number) {
			kept = append(kept, message[:size]...)
		}
		message = message[size:]
	}
	return kept, true
}

func (all selectors) names(message protoreflect.Message) (names []string) {
	for _, s := range all {
		var found []string
		for _, p := range s.paths {
			if found = p.collect(message, nil); slices.ContainsFunc(found, isSet) {
				break
			}
		}
		if s.optional {
			found = slices.DeleteFunc(found, func(name string) bool { return !isSet(name) })
		}
		names = append(names, found...)
	}
	return names
}

func isSet(name string) bool { return name != "" }

func (p path) collect(message protoreflect.Message, names []string) []string {
	visit := func(value protoreflect.Value) {
		if len(p) == 1 {
			names = append(names, value.String())
		} else {
			names = p[1:].collect(value.Message(), names)
		}
	}
	if value := message.Get(p[0]); p[0].IsList() {
		for i := range value.List().Len() {
			visit(value.List().Get(i))
		}
	} else {
		visit(value)
	}
	return names
}
