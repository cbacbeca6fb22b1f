package fsm

import (
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// level1ResponseSize is exact, so the sentences in a response cannot change while level 1 is served.
func level1ResponseSize(response proto.Message) int64 {
	return int64(proto.Size(wire.AtLevel(response, 1)))
}

// wordRulings turns the causes of rulings into text, if the level has no codes.
func wordRulings(level uint32, rulings []*statepb.Ruling) {
	if level >= uint32(CodedCauses) {
		return
	}
	for _, r := range rulings {
		r.Accuser, r.CodedAccuser = cause.Load(r.Accuser, r.CodedAccuser).String(), nil
		r.Cause, r.CodedCause = cause.Load(r.Cause, r.CodedCause).String(), nil
	}
}
