package access

import (
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// noName is a prefix of no name, since names hold no control characters.
const noName = "\x00"

// Permit is a call that may go ahead.
type Permit struct {
	// Request takes the place of the one that was sent.
	Request []byte

	// The listing goes on at this token, in this field of the response, once its present prefix is done.
	nextPrefix string
	tokenField protowire.Number
}

// Permit checks an encoded request against the operation that its method declares.
func (p *Principal) Permit(method string, request []byte) (Permit, error) {
	if p.IsAdmin() {
		return Permit{Request: request}, nil
	}
	c := checks()[method]
	if c == nil {
		return Permit{}, p.notAdmin(method)
	}
	message, err := c.decode(request)
	if err != nil {
		return Permit{}, err
	}
	for _, name := range c.write.names(message) {
		if !p.MayWrite(name) {
			return Permit{}, p.denied("may not write %.256q; its roles are %q", name, p.Roles())
		}
	}
	read := c.read.names(message)
	for _, name := range read {
		if !p.MayRead(name) {
			return Permit{}, p.denied("may not read %.256q; its roles are %q", name, p.Roles())
		}
	}
	for _, address := range c.dials.names(message) {
		if named, _ := netip.ParseAddrPort(address); address != "" && !sameHost(named.Addr(), p.Source) {
			return Permit{}, p.denied("connects from %v, and may not have the nodes dial %.80q", p.Source, address)
		}
	}
	if c.listing != nil && len(read) == 0 {
		return p.narrow(c.listing, message, request), nil
	}
	return Permit{Request: request}, nil
}

func sameHost(a, b netip.Addr) bool {
	return a.IsValid() && a.Unmap().WithZone("") == b.Unmap().WithZone("")
}

// narrow turns a listing into one of the first readable prefix that it has yet to pass. Filtering the
// response instead would cost as much as the other teams have, and show their names in its token.
func (p *Principal) narrow(l *listing, message protoreflect.Message, request []byte) Permit {
	prefix, from := message.Get(l.prefix).String(), message.Get(l.token).String()
	if p.MayRead(prefix) {
		return Permit{Request: request}
	}
	ahead := slices.DeleteFunc(slices.Clone(p.readable), func(readable string) bool {
		return !strings.HasPrefix(readable, prefix) || readable < from && !strings.HasPrefix(from, readable)
	})
	if len(ahead) == 0 {
		ahead = []string{noName}
	}
	permit := Permit{Request: withString(request, l.prefix.Number(), ahead[0]), tokenField: l.nextToken.Number()}
	if len(ahead) > 1 {
		permit.nextPrefix = ahead[1]
	}
	return permit
}

// Complete returns the encoded response to send in place of the cluster's.
func (p Permit) Complete(response []byte) []byte {
	if p.nextPrefix == "" {
		return response
	}
	if token, _ := keepFields(response, []protowire.Number{p.tokenField}); len(token) > 0 {
		return response
	}
	return withString(response, p.tokenField, p.nextPrefix)
}

// withString sets a field in a copy of an encoded message, where the last value counts.
func withString(message []byte, field protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(slices.Clip(message), field, protowire.BytesType), value)
}
