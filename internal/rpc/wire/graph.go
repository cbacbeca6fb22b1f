package wire

// The values of one node of a graph, and a graph's arguments, are small: larger data stays with the workers.
const (
	MaxNodeValues     = 64
	MaxNodeValueBytes = 64 << 10
)
