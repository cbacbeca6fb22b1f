package launcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/host"
)

// devicesPrefix and the digest of a host's name hold a line for each of its tasks.
const devicesPrefix = "dfnode-run/devices/"

// deviceLine has a task's rank on its host, its processes, and the digest of the devices that it sees.
const deviceLine = "%d %d %s\n"

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// declareDevices comes before the meeting.
func (a *attempt) declareDevices(ctx context.Context) error {
	if a.Local.Size == 1 {
		return nil
	}
	line := fmt.Appendf(nil, deviceLine, a.Local.Rank, a.Processes, digest(host.VisibleDevices()))
	_, err := admitted(ctx, a.Logger, func() (client.StoreResult, error) {
		return a.Store().Do(ctx, client.StoreOperation{Action: client.OpAppend, Key: devicesPrefix + digest(a.Worker.Task.Host), Value: line})
	})
	return err
}

// countSharers comes after it. LOCAL_RANK picks a device, so it counts only processes that see the same ones.
func (a *attempt) countSharers(ctx context.Context) error {
	if a.sharing = a.Local; a.Local.Size == 1 {
		return nil
	}
	lines, err := a.Store().Get(ctx, devicesPrefix+digest(a.Worker.Task.Host))
	a.sharing = client.Position{}
	own := digest(host.VisibleDevices())
	for line := range strings.Lines(string(lines)) {
		var rank, processes int
		var devices string
		if _, _ = fmt.Sscanf(line, deviceLine, &rank, &processes, &devices); devices != own {
			continue
		}
		if a.sharing.Processes += processes; rank < a.Local.Rank {
			a.sharing.FirstProcess += processes
		}
	}
	return err
}
