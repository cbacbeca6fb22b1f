package admin

import (
	"fmt"
	"testing"

	"github.com/dfnode/dfnode/client"
)

func TestStatusNamesTheNodesThatHoldTheLevelDown(t *testing.T) {
	const silent = 0
	for _, c := range []struct {
		level uint32
		known []uint32
		want  string
	}{
		{1, []uint32{1, 1, silent}, "Format level 1."},
		{1, []uint32{2, 1, 1}, "Format level 1, held down by n2, n3."},
		{1, []uint32{2, silent, 2}, "Format level 1, held down by n2."},
		{1, []uint32{2, 2, 2}, "Format level 1."},
		{2, []uint32{2, 2, silent}, "Format level 2."},
	} {
		status := client.Status{FormatLevel: c.level}
		for i, known := range c.known {
			status.Nodes = append(status.Nodes, client.Node{ID: fmt.Sprint("n", i+1), MaxFormatLevel: known})
		}
		if got := levelText(status); got != c.want {
			t.Errorf("at level %d with nodes that know %v: got %q, want %q", c.level, c.known, got, c.want)
		}
	}
}
