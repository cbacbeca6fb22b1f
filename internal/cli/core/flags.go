package core

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a flag that cannot be negative.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("want a duration that is not negative, such as 500ms, 30s or 1h30m")
	}
	*d = Duration(parsed)
	return nil
}

func (d *Duration) String() string {
	if *d == 0 {
		return "0" // which help leaves out
	}
	return time.Duration(*d).String()
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// SpecDuration is a flag for a field of client.JobSpec in which a negative value stands for zero.
type SpecDuration time.Duration

// Set implements pflag.Value.
func (d *SpecDuration) Set(text string) error {
	err := (*Duration)(d).Set(text)
	if err == nil && *d == 0 {
		*d = -1
	}
	return err
}

func (d *SpecDuration) String() string { return new(Duration(max(*d, 0))).String() }

// Type implements pflag.Value.
func (*SpecDuration) Type() string { return "duration" }

// PositiveDuration is a flag whose zero would otherwise be taken for its default.
type PositiveDuration struct{ *Duration }

// Set implements pflag.Value.
func (d PositiveDuration) Set(text string) error {
	if err := d.Duration.Set(text); err != nil || *d.Duration == 0 {
		return errors.New("want a duration longer than zero, such as 500ms, 30s or 1h30m")
	}
	return nil
}

// ByteSize is a flag such as 4096, 64MiB or 2GB.
type ByteSize int64

// Set implements pflag.Value.
func (b *ByteSize) Set(text string) error {
	parsed, err := humanize.ParseBytes(text)
	if err != nil || parsed > math.MaxInt64 {
		return errors.New("want a size that fits 63 bits, such as 4096, 64MiB or 2GB")
	}
	*b = ByteSize(parsed)
	return nil
}

func (b *ByteSize) String() string {
	if *b > 0 && *b%humanize.MiByte == 0 {
		return strconv.FormatInt(int64(*b/humanize.MiByte), 10) + "MiB"
	}
	return strconv.FormatInt(int64(*b), 10)
}

// Type implements pflag.Value.
func (*ByteSize) Type() string { return "size" }

// Exposed reports whether other hosts might reach an address. A malformed one is refused later.
func Exposed(address string) bool {
	host, _, err := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return err == nil && host != "localhost" && !ip.IsLoopback()
}
