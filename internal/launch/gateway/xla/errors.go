package xla

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	payloadPrefix = "type.googleapis.com/tensorflow."
	// maxMessageBytes keeps an error within the 8 KiB of trailers that the client accepts.
	maxMessageBytes = 1024
)

var (
	// aborted also makes a client try RegisterTask again.
	aborted     = fault.Kind{Code: codes.Aborted}
	unavailable = fault.Kind{Code: codes.Unavailable}
	// cancelled is the one code that ends PollForError without killing the process.
	cancelled = fault.Kind{Code: codes.Canceled}
)

func unsupported(format string, args ...any) error {
	return fault.Unimplemented.Errorf("this client's version of the coordination protocol is not supported: %s; "+
		"dfnode serves those of JAX 0.9.0 and 0.10.2", fmt.Sprintf(format, args...))
}

// payloadError has a payload that the client acts on.
type payloadError struct {
	error
	name    string
	payload proto.Message
}

func (e payloadError) Unwrap() error { return e.error }

// refuse ends a call with an error, and with the payload that marks it as the service's own.
func refuse(stream grpc.ServerStream, err error) error {
	failure := fault.From(err)
	message := strings.ToValidUTF8(failure.Message[:min(len(failure.Message), maxMessageBytes)], "")
	refusal := status.New(failure.Code, "dfnode: "+message)
	payloads := map[string][]byte{payloadPrefix + "CoordinationServiceError": nil}
	if detailed := (payloadError{}); errors.As(err, &detailed) {
		payloads[payloadPrefix+detailed.name], _ = proto.Marshal(detailed.payload) // of decoded fields
	}
	// XLA expects its own message in this trailer, and other clients a status. Each skips the other's fields.
	details, _ := proto.Marshal(refusal.Proto())
	details, _ = proto.MarshalOptions{}.MarshalAppend(details, &pb.Payloads{Payloads: payloads})
	stream.SetTrailer(metadata.Pairs("grpc-status-details-bin", string(details)))
	return refusal.Err()
}
