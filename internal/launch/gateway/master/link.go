package master

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// dialPatience outlasts two lost packets.
const dialPatience = 5 * time.Second

// Unknown stands for the process of a client that is the task's, but cannot be traced to one.
const Unknown = -1

// Link is a launcher's connection to the server. It is for one goroutine, but for Close.
type Link struct {
	conn    net.Conn
	replies *json.Decoder
	// skew takes the server's clock to this one's.
	skew time.Duration
	// owners has the clients that have been seen, with nil for those of other tasks.
	owners map[uint64]*int
}

// DialAll has this host admitted at every address of a name that it can reach, since a client may use any.
func DialAll(ctx context.Context, name, port, secret string) ([]*Link, error) {
	addresses, err := net.DefaultResolver.LookupHost(ctx, name)
	links, failures := make([]*Link, len(addresses)), make([]error, len(addresses))
	var dialing sync.WaitGroup
	for i, address := range addresses {
		dialing.Go(func() { links[i], failures[i] = dial(ctx, net.JoinHostPort(address, port), secret) })
	}
	dialing.Wait()
	if links = slices.DeleteFunc(links, func(l *Link) bool { return l == nil }); len(links) == 0 {
		return nil, cmp.Or(err, cmp.Or(failures...))
	}
	return links, nil
}

func dial(ctx context.Context, address, secret string) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	l := &Link{conn: conn, replies: json.NewDecoder(conn)}
	first, err := l.ask(append([]byte{launcherByte}, secret...))
	if err != nil {
		l.Close()
		return nil, err
	}
	l.skew = time.Since(first.Now)
	return l, nil
}

func (l *Link) ask(question []byte) (answer survey, err error) {
	if _, err = l.conn.Write(question); err == nil {
		err = l.replies.Decode(&answer)
	}
	return answer, err
}

// Waits returns what each connected process of the task waits for, by rank. Ranks returns that of each of the
// task's process IDs, and is called only when a new client has come.
func (l *Link) Waits(ranks func() map[int]int) (map[int][]activity.Wait, error) {
	found, err := l.ask([]byte{0})
	if err != nil {
		return nil, err
	}
	var byPort map[uint16]int
	waits, owners := map[int][]activity.Wait{}, map[uint64]*int{}
	for _, c := range found.Clients {
		owner, seen := l.owners[c.Serial]
		if !seen && byPort == nil {
			byPort = clientPorts(ranks(), l.conn.RemoteAddr().(*net.TCPAddr).Port)
		}
		if rank, own := byPort[c.Port]; !seen && own {
			owner = &rank
		} else if !seen && (found.Launchers == 1 || !traceable) {
			owner = new(Unknown)
		}
		if owners[c.Serial] = owner; owner != nil {
			for i := range c.Waits {
				c.Waits[i].Since = c.Waits[i].Since.Add(l.skew)
			}
			waits[*owner] = append(waits[*owner], c.Waits...)
		}
	}
	l.owners = owners
	return waits, nil
}

// Close ends a call of Waits too.
func (l *Link) Close() { _ = l.conn.Close() }
