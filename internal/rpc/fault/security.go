package fault

import "google.golang.org/grpc/codes"

// The refusals of a cluster with security: of a credential, and of a call beyond its roles.
var (
	Unauthenticated = Kind{Code: codes.Unauthenticated}
	Denied          = Kind{Code: codes.PermissionDenied}
)
