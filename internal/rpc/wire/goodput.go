package wire

import pb "github.com/dfnode/dfnode/api/dfnode/v1"

// GoodputShare returns the part of a run's time that went into committed steps, from 0 to 1.
func GoodputShare(g *pb.Goodput) float64 {
	return float64(g.GetCommitted().AsDuration()) / float64(max(g.GetElapsed().AsDuration(), 1))
}
