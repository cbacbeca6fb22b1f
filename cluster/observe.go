package cluster

import "log/slog"

// Logger returns the node's logger, which is never nil.
func (n *Node) Logger() *slog.Logger { return n.logger }
