package wire

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

func mixedRequest(t testing.TB) []byte {
	data, err := proto.Marshal(&pb.StreamRequest{Caller: 7, Ping: true, Writes: []*pb.Call{
		{Number: 1, Request: []byte("small")},
		{Number: 2, Method: "m", Request: bytes.Repeat([]byte{1}, shareBytes), Withdraw: true},
		{Number: 3, Request: []byte("small")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOnlyLargeValuesAreShared(t *testing.T) {
	data, got := mixedRequest(t), &pb.StreamRequest{}
	if err := UnmarshalSharing(data, got); err != nil {
		t.Fatal(err)
	}
	clear(data)
	if small, large := got.Writes[2].Request, got.Writes[1].Request; string(small) != "small" || large[0] != 0 || cap(large) != shareBytes {
		t.Fatalf("the small value is %q, and the large one starts with %d and has room for %d", small, large[0], cap(large))
	}
}

func FuzzSharingDecodesAsProtobufDoes(f *testing.F) {
	data := mixedRequest(f)
	f.Add(data)
	f.Add(append(data, data...))
	f.Add(data[:len(data)-20])
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want pb.StreamRequest
		gotErr, wantErr := UnmarshalSharing(data, &got), proto.Unmarshal(data, &want)
		if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !proto.Equal(&got, &want) {
			t.Fatalf("errors %v and %v, or the messages differ", gotErr, wantErr)
		}
	})
}
