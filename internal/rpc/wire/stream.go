package wire

import (
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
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

// methods holds the methods of the API by gRPC path.
var methods = func() map[string]protoreflect.MethodDescriptor {
	byPath := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage(pb.File_dfnode_v1_stream_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			service := file.Services().Get(s)
			for m := range service.Methods().Len() {
				method := service.Methods().Get(m)
				byPath["/"+string(service.FullName())+"/"+string(method.Name())] = method
			}
		}
		return true
	})
	return byPath
}()

// Method returns the declaration of the method at a gRPC path, or nil.
func Method(path string) protoreflect.MethodDescriptor { return methods[path] }

// IsRead reports whether the method at a gRPC path changes nothing, and so may simply be repeated.
func IsRead(path string) bool {
	method := methods[path]
	return method != nil && method.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// Operation returns what the method at a gRPC path declares of itself, or nil.
func Operation(path string) *pb.Operation {
	if method := methods[path]; method != nil {
		return proto.GetExtension(method.Options(), pb.E_Operation).(*pb.Operation)
	}
	return nil
}

// operations is worked out once, since every handler looks for its method there at start-up.
var operations = sync.OnceValue(func() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(methods)), func(path string) bool { return Operation(path) == nil })
})

// Operations returns the gRPC paths of the methods that declare an operation, in order. The slice must not be changed.
func Operations() []string { return operations() }
