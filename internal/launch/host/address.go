package host

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// Ports are chosen above those that Linux gives to outgoing connections, in blocks, since libraries
	// go on to use MASTER_PORT + 1 and the like.
	firstPort, blockPorts, blocks = 61000, 8, 560
	portAttempts                  = 100
	hairpinPatience               = 2 * time.Second
)

// Parse takes a host as people write it: a name, an IP address with or without brackets, or an interface.
func Parse(text string) (string, error) {
	name := strings.TrimSpace(text)
	if bare, found := strings.CutPrefix(name, "["); found && strings.HasSuffix(bare, "]") {
		name = bare[:len(bare)-1]
	}
	if ip, err := netip.ParseAddr(name); err == nil && !ip.Unmap().IsUnspecified() {
		return ip.Unmap().String(), nil
	} else if err == nil || name == "" || strings.ContainsAny(name, ":/[] ") {
		return "", errors.New("want a host that others can reach, without a port")
	}
	if link, err := net.InterfaceByName(name); err == nil {
		return addressOf(link)
	}
	return name, nil
}

func addressOf(link *net.Interface) (string, error) {
	addresses, _ := link.Addrs() // which then are none
	for _, address := range addresses {
		if network, is := address.(*net.IPNet); is && !network.IP.IsLinkLocalUnicast() {
			return network.IP.String(), nil
		}
	}
	return "", fmt.Errorf("interface %s has no address", link.Name)
}

// Towards returns the address from which this host reaches the nodes. It sends no packet.
func Towards(endpoints []string) string {
	for _, endpoint := range endpoints {
		if conn, err := net.DialTimeout("udp", endpoint, time.Second); err == nil {
			_ = conn.Close()
			return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap().String()
		}
	}
	if name, err := os.Hostname(); err == nil { // the nodes' names may not resolve yet
		return name
	}
	return "127.0.0.1"
}

// Resolve returns the addresses of a name, and the first that belongs to this host, if any.
func Resolve(ctx context.Context, name string) (all []netip.Addr, own netip.Addr, err error) {
	if all, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name); err != nil {
		return nil, own, err
	}
	for _, ip := range all {
		if probe, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip.Unmap(), 0))); err == nil {
			return all, ip.Unmap(), probe.Close()
		}
	}
	return all, own, nil
}

// IsLoopback reports whether a name leads only to the host that uses it.
func IsLoopback(ctx context.Context, name string) bool {
	all, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	return err == nil && !slices.ContainsFunc(all, func(ip netip.Addr) bool { return !ip.Unmap().IsLoopback() })
}

// LeadsHere reports whether an address that no interface has is translated to one that does.
func LeadsHere(name string) bool {
	listener, err := Listen("", 0)
	if err != nil {
		return false
	}
	defer listener.Close()
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(name, Port(listener)), hairpinPatience)
	return err == nil && conn.Close() == nil
}

// Listen binds a port of an address, or of all if that is empty. With zero it finds one that has a few
// free ones after it.
func Listen(address string, port int) (listener net.Listener, err error) {
	if port != 0 {
		return listen(address, port)
	}
	for range portAttempts {
		if listener, err = listenAtBlock(address, firstPort+blockPorts*rand.IntN(blocks)); !errors.Is(err, syscall.EADDRINUSE) {
			return listener, err
		}
	}
	return listen(address, 0)
}

func listenAtBlock(address string, first int) (net.Listener, error) {
	listener, err := listen(address, first)
	for port := first + 1; err == nil && port < first+blockPorts; port++ {
		var next net.Listener
		if next, err = listen(address, port); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		_ = next.Close()
	}
	return listener, err
}

func listen(address string, port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
}

// Port returns that of a TCP listener.
func Port(listener net.Listener) string { return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) }
