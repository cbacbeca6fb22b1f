//go:build mips || mips64 || ppc64 || s390x

package tensor

// Numbers are copied to and from tensors as they lie in memory, so refuse to build.
var _ = dfnodeNeedsALittleEndianMachine
