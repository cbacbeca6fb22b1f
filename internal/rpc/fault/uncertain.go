package fault

import "google.golang.org/grpc/codes"

// Uncertain reports whether a plain RPC failed on its way, and so says nothing of what the node did.
func Uncertain(err error) bool {
	if err == nil {
		return false
	}
	kind := From(err).Kind
	return kind == Kind{Code: codes.Unavailable} || kind == Kind{Code: codes.Canceled} || kind == Timeout
}
