package members

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
)

const maxAddressBytes = 260

// HostPort is an address.
type HostPort struct {
	Host string
	Port int
}

var hostText = regexp.MustCompile(`^[A-Za-z0-9._:%-]*$`)

// ParseHostPort refuses port 0.
func ParseHostPort(address string) (HostPort, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 || len(address) > maxAddressBytes || !hostText.MatchString(host) {
		return HostPort{}, fmt.Errorf("%.300q is not HOST:PORT with a port from 1 to 65535", address)
	}
	return HostPort{host, int(port)}, nil
}

// ParseReachable also refuses a wildcard, which others cannot dial.
func ParseReachable(address string) (HostPort, error) {
	parsed, err := ParseHostPort(address)
	if err == nil && parsed.IsWildcard() {
		err = fmt.Errorf("other nodes cannot dial %q; advertise this host's own name or address", address)
	}
	return parsed, err
}

func (a HostPort) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Plus returns a later port on the same host.
func (a HostPort) Plus(n int) HostPort { return HostPort{a.Host, a.Port + n} }

// IsWildcard reports whether the address stands for all of a host's.
func (a HostPort) IsWildcard() bool { return a.Host == "" || net.ParseIP(a.Host).IsUnspecified() }
