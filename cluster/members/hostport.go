package cluster

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
)

const maxAddressBytes = 260

// hostPort is an address.
type hostPort struct {
	host string
	port int
}

var hostText = regexp.MustCompile(`^[A-Za-z0-9._:%-]*$`)

// parseHostPort refuses port 0.
func parseHostPort(address string) (hostPort, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 || len(address) > maxAddressBytes || !hostText.MatchString(host) {
		return hostPort{}, fmt.Errorf("%.300q is not HOST:PORT with a port from 1 to 65535", address)
	}
	return hostPort{host, int(port)}, nil
}

// parseReachable also refuses a wildcard, which others cannot dial.
func parseReachable(address string) (hostPort, error) {
	parsed, err := parseHostPort(address)
	if err == nil && parsed.isWildcard() {
		err = fmt.Errorf("other nodes cannot dial %q; advertise this host's own name or address", address)
	}
	return parsed, err
}

func (a hostPort) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

// plus returns a later port on the same host.
func (a hostPort) plus(n int) hostPort { return hostPort{a.host, a.port + n} }

// isWildcard reports whether the address stands for all of a host's.
func (a hostPort) isWildcard() bool { return a.host == "" || net.ParseIP(a.host).IsUnspecified() }
