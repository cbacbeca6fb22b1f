package gossip

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/memberlist"
)

// memberlist v0.6.0 panics on a short list of versions, an empty message and bad padding, and it
// allocates whatever a count, a length or a compressed message asks for. So it is given only
// messages of the kinds and sizes that our members send.

// The first byte of a message, as memberlist numbers them.
const (
	typePing         = 0
	typeIndirectPing = 1
	typeAck          = 2
	typeSuspect      = 3
	typeAlive        = 4
	typeDead         = 5
	typePushPull     = 6
	typeCompound     = 7
	typeEncrypted    = 10
	typeNack         = 11
	typeChecksum     = 12
	typeError        = 13
)

const (
	maxPacketBytes = 4 << 10 // memberlist fills one to 1,400
	maxStreamBytes = 8 << 20 // the state of some 60,000 members
	maxMapBytes    = 2 << 10 // the decoder takes quadratic time over a long string
	maxNameBytes   = 128
	versionCount   = 6
	// unpadded is the version of encryption in use. The byte is not authenticated, so anybody can
	// turn a captured message into one of the padded version.
	unpadded = 1
	// headerBytes is a type and a checksum, or a type and a length.
	headerBytes = 5
)

// A length is believed only as its bytes arrive.
var msgpack = func() *codec.MsgpackHandle {
	handle := new(codec.MsgpackHandle)
	handle.MaxInitLen, handle.MaxDepth = 1<<10, 8
	return handle
}()

// fields are those that need a check, of all of memberlist's messages.
type fields struct {
	Name, Node, From, SourceNode string
	Addr, Target, SourceAddr     []byte
	Meta, Vsn                    []byte
	Nodes, UserStateLen          int
}

// readFields reads no further than the end of one map.
func readFields(r io.Reader) (f fields, err error) {
	var first [1]byte
	if _, err := io.ReadFull(r, first[:]); err != nil {
		return f, err
	}
	if first[0]>>4 != 8 { // memberlist would take an array too, whose fields have no names
		return f, errors.New("a message is not a small map")
	}
	r = io.MultiReader(bytes.NewReader(first[:]), io.LimitReader(r, maxMapBytes))
	if err := codec.NewDecoder(r, msgpack).Decode(&f); err != nil {
		return f, err
	}
	switch {
	case max(len(f.Name), len(f.Node), len(f.From), len(f.SourceNode)) > maxNameBytes:
		return f, fmt.Errorf("a name is over the limit of %d bytes", maxNameBytes)
	case len(f.Meta) > memberlist.MetaMaxSize:
		return f, fmt.Errorf("a label is over the limit of %d bytes", memberlist.MetaMaxSize)
	case len(f.SourceAddr) > 0:
		return f, validateIP(f.SourceAddr)
	}
	return f, nil
}

// validateIP refuses what memberlist would print and then look up in DNS.
func validateIP(ip []byte) error {
	if len(ip) != net.IPv4len && len(ip) != net.IPv6len {
		return fmt.Errorf("an IP address has %d bytes", len(ip))
	}
	return nil
}

func (f *fields) validateMember() error {
	if len(f.Vsn) != versionCount {
		return fmt.Errorf("a member has %d version numbers, not %d", len(f.Vsn), versionCount)
	}
	return validateIP(f.Addr)
}

// validatePacket checks a UDP packet, which is encrypted if there are keys.
func validatePacket(packet []byte, keys [][]byte) (err error) {
	if len(packet) > maxPacketBytes {
		return fmt.Errorf("%d bytes are over the limit of %d", len(packet), maxPacketBytes)
	}
	if len(keys) > 0 {
		if packet, err = decrypt(packet, nil, keys); err != nil {
			return err
		}
	}
	if len(packet) >= headerBytes && packet[0] == typeChecksum {
		packet = packet[headerBytes:]
	}
	if len(packet) < 2 || packet[0] != typeCompound {
		return validatePart(packet)
	}
	end := 2 + 2*int(packet[1])
	if len(packet) < end {
		return io.ErrUnexpectedEOF
	}
	for lengths, parts := packet[2:end], packet[end:]; len(lengths) > 0; lengths = lengths[2:] {
		length := int(binary.BigEndian.Uint16(lengths))
		if length > len(parts) {
			return io.ErrUnexpectedEOF
		}
		if err := validatePart(parts[:length]); err != nil {
			return err
		}
		parts = parts[length:]
	}
	return nil
}

func validatePart(part []byte) error {
	if len(part) == 0 {
		return io.ErrUnexpectedEOF
	}
	switch part[0] {
	case typePing, typeIndirectPing, typeAck, typeNack, typeSuspect, typeAlive, typeDead:
	default:
		return fmt.Errorf("no member sends packets of type %d", part[0])
	}
	switch f, err := readFields(bytes.NewReader(part[1:])); {
	case err != nil:
		return err
	case part[0] == typeAlive:
		return f.validateMember()
	case part[0] == typeIndirectPing:
		return validateIP(f.Target)
	}
	return nil
}

// validateStream reads the one message that a TCP connection carries each way, and no further.
func validateStream(r io.Reader, keys [][]byte) error {
	if len(keys) > 0 {
		plain, err := decryptStream(r, keys)
		if err != nil {
			return err
		}
		r = bytes.NewReader(plain)
	}
	var kind [1]byte
	if _, err := io.ReadFull(r, kind[:]); err != nil {
		return err
	}
	switch kind[0] {
	case typePing, typeAck, typeError:
		_, err := readFields(r)
		return err
	case typePushPull:
		return validateState(r)
	case typeEncrypted:
		return errors.New("it is encrypted, and this member has no gossip key")
	}
	return fmt.Errorf("no member sends streams of type %d", kind[0])
}

func validateState(r io.Reader) error {
	header, err := readFields(r)
	if err != nil {
		return err
	}
	if header.Nodes < 0 || header.UserStateLen != 0 {
		return fmt.Errorf("a state claims %d members and %d more bytes", header.Nodes, header.UserStateLen)
	}
	for range header.Nodes {
		member, err := readFields(r)
		if err != nil {
			return err
		}
		if err := member.validateMember(); err != nil {
			return err
		}
	}
	return nil
}

func decryptStream(r io.Reader, keys [][]byte) ([]byte, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	switch {
	case header[0] != typeEncrypted:
		return nil, errors.New("it is not encrypted, and this member has a gossip key")
	case length > maxStreamBytes:
		return nil, fmt.Errorf("%d bytes are over the limit of %d", length, maxStreamBytes)
	}
	var sealed bytes.Buffer
	if _, err := io.CopyN(&sealed, r, int64(length)); err != nil {
		return nil, err
	}
	return decrypt(sealed.Bytes(), header[:], keys)
}

// decrypt opens a version, a nonce and a ciphertext of AES-GCM.
func decrypt(sealed, header []byte, keys [][]byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != unpadded {
		return nil, errors.New("it is not encrypted as members encrypt")
	}
	for _, key := range keys {
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		gcm, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		if plain, err := gcm.Open(nil, nil, sealed[1:], header); err == nil {
			return plain, nil
		}
	}
	return nil, errors.New("no gossip key of this member decrypts it")
}
