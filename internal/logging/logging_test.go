package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestLibraryLinesBecomeRecords(t *testing.T) {
	var out strings.Builder
	logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
	raft := HCLog(logger).Named("raft").With("a", 1)
	raft.Info("routine", "servers", hclog.Fmt("%d of %d", 2, 3))
	raft.Error("broken")
	raft.Error("stopped", "error", fmt.Errorf("closing: %w", context.Canceled))
	Std(logger).Print("[ERR] memberlist: bad \x1b[2J packet")
	raft.Error("again", "error", Reported(io.EOF))
	Std(logger).Print("[ERR] memberlist: Failed fallback TCP ping: EOF")
	Std(logger).Print("no level")
	for _, want := range []string{
		`level=DEBUG msg=routine a=1 servers="2 of 3"`,
		`level=WARN msg=broken`,
		`level=DEBUG msg=stopped`,
		`level=DEBUG msg=again a=1 error=EOF`,
		`level=WARN msg="memberlist: bad \x1b[2J packet"`,
		`level=DEBUG msg="memberlist: Failed fallback TCP ping: EOF"`,
		`level=DEBUG msg="no level"`,
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in:\n%s", want, &out)
		}
	}
}
