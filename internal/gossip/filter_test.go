package gossip

import (
	"bytes"
	"compress/lzw"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/memberlist"
)

const (
	typeUser       = 8
	typeCompressed = 9
)

type object = map[string]any

var (
	testKey  = bytes.Repeat([]byte{7}, 32)
	loopback = []byte{127, 0, 0, 1}
)

func message(kind byte, objects ...any) []byte {
	out := bytes.NewBuffer([]byte{kind})
	for _, o := range objects {
		codec.NewEncoder(out, new(codec.MsgpackHandle)).MustEncode(o)
	}
	return out.Bytes()
}

// claim describes a member at the port, both as an announcement and as part of a state.
func claim(name string, port int, changes object) object {
	o := object{"Node": name, "Name": name, "Incarnation": 1, "Addr": loopback, "Port": port, "Meta": []byte{byte(RoleTask)}, "Vsn": []byte{1, 5, 2, 0, 0, 0}}
	maps.Copy(o, changes)
	return o
}

func compound(parts ...[]byte) []byte {
	out := []byte{typeCompound, byte(len(parts))}
	for _, part := range parts {
		out = binary.BigEndian.AppendUint16(out, uint16(len(part)))
	}
	return append(out, slices.Concat(parts...)...)
}

func compressed(plain []byte) []byte {
	var out bytes.Buffer
	w := lzw.NewWriter(&out, lzw.LSB, 8)
	_, _ = w.Write(plain)
	_ = w.Close()
	return message(typeCompressed, object{"Buf": out.Bytes()})
}

func sealPacket(plain, header []byte) []byte {
	block, _ := aes.NewCipher(testKey)
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm.Seal([]byte{unpadded}, nil, plain, header)
}

func sealStream(plain []byte) []byte {
	header := binary.BigEndian.AppendUint32([]byte{typeEncrypted}, uint32(len(sealPacket(plain, nil))))
	return append(header, sealPacket(plain, header)...)
}

func badPackets(port int) map[string][]byte {
	short := message(typeAlive, claim("bad", port, object{"Vsn": []byte{1, 5, 2}}))
	return map[string][]byte{
		"three versions":          short,
		"one version":             message(typeAlive, claim("bad", port, object{"Vsn": []byte{1}})),
		"five versions":           message(typeAlive, claim("bad", port, object{"Vsn": []byte{1, 5, 2, 0, 0}})),
		"in an array":             message(typeAlive, []any{1, "bad", loopback, port, []byte{1}, []byte{1}}),
		"in a compound":           compound(message(typeNack, object{}), short),
		"in a compound's part":    compound(compound(short)),
		"compressed":              compressed(short),
		"compressed twice":        compressed(compressed(make([]byte, 16<<20))),
		"a long name":             message(typeAlive, claim(strings.Repeat("bad", 100), port, nil)),
		"a long label":            message(typeAlive, claim("bad", port, object{"Meta": make([]byte, 513)})),
		"a cut compound":          compound(short)[:10],
		"a length without a name": {typeAlive, 0x81, 0xdb, 0xff, 0xff, 0xff, 0xff},
	}
}

func badStreams(port int) map[string][]byte {
	state := func(changes object) []byte {
		return message(typePushPull, object{"Nodes": 1, "Join": true}, claim("bad", port, changes))
	}
	return map[string][]byte{
		"one version":                 state(object{"Vsn": []byte{1}}),
		"five versions":               state(object{"Vsn": []byte{1, 5, 2, 0, 0}}),
		"a dead member's one version": state(object{"Vsn": []byte{1}, "State": memberlist.StateDead}),
		"a vast user message":         message(typeUser, object{"UserMsgLen": 1 << 60}),
		"a large user message":        message(typeUser, object{"UserMsgLen": 1 << 30}),
		"a million members":           message(typePushPull, object{"Nodes": 1 << 20}),
		"a large user state":          message(typePushPull, object{"UserStateLen": 20 << 20}),
		"nothing, compressed":         compressed(nil),
		"much, compressed":            compressed(make([]byte, 16<<20)),
		"a long payload":              message(typeAck, object{"Payload": make([]byte, maxMapBytes+1)}),
		"nothing":                     {},
		"deep nesting":                append([]byte{typePing, 0x81, 0xa1, 'x'}, bytes.Repeat([]byte{0x91}, 2000)...),
	}
}

// target is a member that gets bad input, in the clear or under its own key.
type target struct {
	*Pool
	t         *testing.T
	port      int
	encrypted bool
}

func withTargets(t *testing.T, test func(*testing.T, target)) {
	for name, keys := range map[string][][]byte{"clear": nil, "encrypted": {testKey}} {
		t.Run(name, func(t *testing.T) {
			cfg := config(t, RoleNode, "")
			cfg.Keys = func() [][]byte { return keys }
			pool := start(t, cfg)
			defer pool.Close()
			test(t, target{Pool: pool, t: t, port: int(pool.list.LocalNode().Port), encrypted: keys != nil})
		})
	}
}

func (m target) stream(plain []byte) []byte {
	if m.encrypted {
		return sealStream(plain)
	}
	return plain
}

func (m target) packet(plain []byte) []byte {
	if m.encrypted {
		return sealPacket(plain, nil)
	}
	return plain
}

func (m target) dial(network string) net.Conn {
	conn, err := net.Dial(network, m.Address())
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

// shrugsOff fails unless the member comes through the input with no new member and little allocated.
func (m target) shrugsOff(name string, input func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	input()
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 4<<20 {
		m.t.Errorf("%s: %d bytes were allocated", name, grown)
	}
	for _, member := range m.list.Members() {
		if strings.HasPrefix(member.Name, "bad") {
			m.t.Fatalf("%s: the member was admitted", name)
		}
	}
}

func (m target) awaitMember(name string) {
	for deadline := time.Now().Add(time.Minute); !m.Has(name); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("the valid message about %q had no effect", name)
		}
	}
}

func TestBadPacketsAreDropped(t *testing.T) {
	withTargets(t, func(_ *testing.T, m target) {
		conn, packets := m.dial("udp"), badPackets(m.port)
		for name, packet := range packets {
			packets[name] = m.packet(packet)
		}
		// This takes no key: the last byte of a captured packet becomes the length of its padding.
		padded := sealPacket(append(message(typeNack, object{}), bytes.Repeat([]byte{0xff}, 30)...), nil)
		padded[0] = 0
		packets["relabelled as padded"] = padded
		for name, packet := range packets {
			m.shrugsOff(name, func() {
				_, _ = conn.Write(packet)
				_, _ = conn.Write(m.packet(compound(message(typeAlive, claim("after "+name, m.port, nil)))))
				m.awaitMember("after " + name)
			})
		}
	})
}

func TestBadStreamsAreRefused(t *testing.T) {
	withTargets(t, func(t *testing.T, m target) {
		send := func(stream []byte) {
			conn := m.dial("tcp").(*net.TCPConn)
			_, _ = conn.Write(m.stream(stream))
			_ = conn.CloseWrite()
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the connection stayed open")
			}
		}
		for name, stream := range badStreams(m.port) {
			m.shrugsOff(name, func() { send(stream) })
		}
		send(message(typePushPull, object{"Nodes": 1}, claim("good", m.port, nil)))
		m.awaitMember("good")
	})
}

func TestBadAnswersToAJoinAreRefused(t *testing.T) {
	withTargets(t, func(t *testing.T, m target) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		join := func(answer []byte) error {
			go func() {
				if conn, err := listener.Accept(); err == nil {
					defer conn.Close()
					_, _ = conn.Write(m.stream(answer))
					_ = conn.(*net.TCPConn).CloseWrite()
					_, _ = io.Copy(io.Discard, conn)
				}
			}()
			return m.Join(t.Context(), listener.Addr().String())
		}
		for name, answer := range badStreams(m.port) {
			m.shrugsOff(name, func() {
				if join(answer) == nil {
					t.Errorf("%s: the join succeeded", name)
				}
			})
		}
		if err := join(message(typePushPull, object{"Nodes": 1}, claim("good", m.port, nil))); err != nil || !m.Has("good") {
			t.Fatalf("a valid answer gave %v", err)
		}
	})
}

func TestAJoinSaysWhichSideHasNoKey(t *testing.T) {
	keyed := config(t, RoleNode, "")
	keyed.Keys = func() [][]byte { return [][]byte{testKey} }
	with, without := start(t, keyed), start(t, config(t, RoleNode, ""))
	defer with.Close()
	defer without.Close()
	for _, err := range []error{with.Join(t.Context(), without.Address()), without.Join(t.Context(), with.Address())} {
		if err == nil || !strings.Contains(err.Error(), "encrypted") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAddressesThatWouldBeLookedUpAreRefused(t *testing.T) {
	for _, packet := range [][]byte{
		message(typeAlive, claim("bad", 1, object{"Addr": []byte{1, 2}})),
		message(typePing, object{"SourceAddr": []byte{1}, "SourcePort": 1}),
		message(typeIndirectPing, object{}),
	} {
		if err := validatePacket(packet, nil); err == nil || !strings.Contains(err.Error(), "IP address") {
			t.Errorf("%x gave %v", packet, err)
		}
	}
}

// replay is a connection that delivers its bytes, and discards what it is sent.
type replay struct {
	net.Conn
	from   io.Reader
	closed chan struct{}
}

func newReplay(stream []byte) *replay {
	return &replay{from: bytes.NewReader(stream), closed: make(chan struct{})}
}

func (r *replay) Read(into []byte) (int, error) { return r.from.Read(into) }
func (r *replay) Close() error                  { close(r.closed); return nil }
func (*replay) Write(p []byte) (int, error)     { return len(p), nil }
func (*replay) SetDeadline(time.Time) error     { return nil }
func (*replay) RemoteAddr() net.Addr            { return &net.TCPAddr{IP: loopback} }

// offline is a transport that sends nothing, so that no address in an input is ever contacted.
type offline struct {
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func newOffline() offline { return offline{make(chan *memberlist.Packet), make(chan net.Conn)} }

func (offline) FinalAdvertiseAddr(string, int) (net.IP, int, error) { return loopback, 1, nil }
func (offline) WriteTo([]byte, string) (time.Time, error)           { return time.Now(), nil }
func (offline) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, net.ErrClosed }
func (offline) Shutdown() error                                     { return nil }
func (o offline) PacketCh() <-chan *memberlist.Packet               { return o.packets }
func (o offline) StreamCh() <-chan net.Conn                         { return o.streams }

func TestStreamsAreBoundedAloneAndTogether(t *testing.T) {
	f := newFilter(newOffline(), nil, log.New(io.Discard, "", 0))
	defer func() { _ = f.Shutdown() }()
	receive := func(size int) (net.Conn, error) {
		member := message(0, claim("a", 1, object{"Padding": make([]byte, 1000)}))[1:]
		count := size / len(member)
		conn := f.wrap(newReplay(append(message(typePushPull, object{"Nodes": count}), bytes.Repeat(member, count)...)))
		_, err := io.Copy(io.Discard, conn)
		return conn, err
	}
	conn, err := receive(maxStreamBytes + 2000)
	if _ = conn.Close(); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Fatalf("a message past the limit gave %v", err)
	}
	const large = maxStreamBytes - 100
	for range maxBufferedBytes / large {
		if conn, err = receive(large); err != nil {
			t.Fatal(err)
		}
	}
	extra, err := receive(large)
	if _ = extra.Close(); err == nil || !strings.Contains(err.Error(), "at once") {
		t.Fatalf("a message past the room gave %v", err)
	}
	_ = conn.Close()
	if _, err := receive(large); err != nil {
		t.Fatalf("a closed connection kept its room: %v", err)
	}
}

// FuzzFilter gives each input to a real memberlist, as a packet and as a stream. A panic there ends the process.
func FuzzFilter(f *testing.F) {
	for _, seeds := range []map[string][]byte{badPackets(1), badStreams(1)} {
		for _, seed := range seeds {
			f.Add(seed, false, false)
		}
	}
	f.Add(compound(message(typeAlive, claim("a", 1, nil)), message(typeSuspect, object{"Node": "a", "Incarnation": 1})), true, true)
	f.Add(message(typePushPull, object{"Nodes": 1}, claim("a", 1, nil)), true, true)
	f.Add(sealStream(message(typePing, object{})), true, false)
	f.Fuzz(func(t *testing.T, input []byte, keyed, sealed bool) {
		conf, network, packet, stream := tuned(), newOffline(), input, input
		if keyed {
			conf.Keyring, _ = memberlist.NewKeyring(nil, testKey)
		}
		if sealed {
			packet, stream = sealPacket(input, nil), sealStream(input)
		}
		conf.Name, conf.Logger = "self", log.New(io.Discard, "", 0)
		transport := newFilter(network, conf.Keyring, conf.Logger)
		conf.Transport = transport
		list, err := memberlist.Create(conf)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = list.Shutdown() }()
		network.packets <- &memberlist.Packet{Buf: packet, From: &net.UDPAddr{IP: loopback}}
		conn := newReplay(stream)
		network.streams <- conn
		<-conn.closed
		if !transport.room.TryAcquire(maxBufferedBytes) {
			t.Fatal("a closed connection kept its room")
		}
	})
}
