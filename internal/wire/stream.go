package wire

import (
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// Stream is a caller's end of StreamService.Stream. One goroutine may send while another receives.
type Stream interface {
	Send(*pb.StreamRequest) error
	Recv() (*pb.StreamResponse, error)
}

// reads holds the gRPC paths of the methods marked NO_SIDE_EFFECTS.
var reads = func() map[string]bool {
	paths := map[string]bool{}
	protoregistry.GlobalFiles.RangeFilesByPackage(pb.File_dfnode_v1_stream_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			service := file.Services().Get(s)
			for m := range service.Methods().Len() {
				method := service.Methods().Get(m)
				options, _ := method.Options().(*descriptorpb.MethodOptions)
				if options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
					paths["/"+string(service.FullName())+"/"+string(method.Name())] = true
				}
			}
		}
		return true
	})
	return paths
}()

// IsRead reports whether the method at a gRPC path changes nothing, and so may simply be repeated.
func IsRead(method string) bool { return reads[method] }
