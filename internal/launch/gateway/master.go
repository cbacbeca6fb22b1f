package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/dfnode/dfnode/internal/launch/gateway/master"
	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/wait"
)

// masterKey holds rank 0's invitation, in the generation's store.
const masterKey = "dfnode-run/master"

// invitation is empty if rank 0 serves no store.
type invitation struct{ Host, Port, Secret string }

// joinMaster has this host admitted to the store, which rank 0 starts first.
func (g *gateways) joinMaster(ctx context.Context) error {
	if g.World.Rank == 0 {
		if err := g.serveMaster(ctx); err != nil {
			return err
		}
	}
	encoded, err := g.Store().Get(ctx, masterKey)
	var invited invitation
	switch err = cmp.Or(err, json.Unmarshal(encoded, &invited)); {
	case err != nil:
		return err
	case g.Disabled != (invited == invitation{}):
		return errors.New("either every task of a job has --no-gateway or none does, and this one differs from rank 0")
	case g.Disabled:
		return nil
	}
	address := net.JoinHostPort(invited.Host, invited.Port)
	g.masters = slices.Repeat([]string{address}, g.Processes)
	if g.links, err = master.DialAll(ctx, invited.Host, invited.Port, invited.Secret); err != nil {
		return fmt.Errorf("rank 0 cannot be reached at %s, its MASTER_ADDR: give that task an --advertise which every host can reach, "+
			"and behind a firewall or NAT a --master-port that is open (%w)", address, err)
	}
	return nil
}

func (g *gateways) serveMaster(ctx context.Context) error {
	var invited invitation
	if !g.Disabled {
		bind, err := g.masterBinding(ctx)
		if err != nil {
			return err
		}
		listener, err := host.Listen(bind, g.MasterPort)
		if err != nil {
			return fmt.Errorf("opening MASTER_PORT: %w", err)
		}
		g.master = master.Serve(listener, g.Logger)
		invited = invitation{g.Address, host.Port(listener), g.master.Secret}
	}
	encoded, _ := json.Marshal(invited) // only strings
	return g.Store().Set(ctx, masterKey, encoded)
}

// masterBinding returns the address to listen on, or nothing for all: peers may know a name by another address
// than this host does, and NAT may lead to any.
func (g *gateways) masterBinding(ctx context.Context) (string, error) {
	_, own, _ := host.Resolve(ctx, g.Address)
	if _, err := netip.ParseAddr(g.Address); err == nil && own.IsValid() {
		return g.Address, nil
	} else if !host.IsLoopback(ctx, g.Address) {
		return "", nil
	}
	roster, err := g.Roster(ctx)
	if err != nil {
		return "", err
	}
	for _, member := range roster.Members {
		if addresses := member.Addresses; len(addresses) > 0 && !host.IsLoopback(ctx, addresses[len(addresses)-1]) {
			return "", nil
		}
	}
	return own.String(), nil
}

// followMaster notes what the processes wait for there, until ctx ends.
func (g *gateways) followMaster(ctx context.Context, processes launcher.Processes) {
	defer context.AfterFunc(ctx, g.closeLinks)()
	for wait.For(ctx, g.interval()) {
		byRank := map[int][]activity.Wait{}
		for _, link := range g.links {
			found, _ := link.Waits(processes.Ranks) // without rank 0, the generation is ending
			for rank, waits := range found {
				if len(g.records) == 1 {
					rank = g.records[0].Rank
				}
				byRank[rank] = append(byRank[rank], waits...)
			}
		}
		g.untraced.SetElsewhere(byRank[master.Unknown])
		for _, record := range g.records {
			waits, reached := byRank[record.Rank]
			if record.SetElsewhere(waits); reached {
				record.Reach()
			}
		}
	}
}

func (g *gateways) closeLinks() {
	for _, link := range g.links {
		link.Close()
	}
}
