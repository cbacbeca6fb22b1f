package cli

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// duration is a flag that cannot be negative.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("want a duration that is not negative, such as 500ms, 30s or 1h30m")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which help leaves out
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

// specDuration is a flag for a field of client.JobSpec in which a negative value stands for zero.
type specDuration time.Duration

func (d *specDuration) Set(text string) error {
	err := (*duration)(d).Set(text)
	if err == nil && *d == 0 {
		*d = -1
	}
	return err
}

func (d *specDuration) String() string { return new(duration(max(*d, 0))).String() }

func (*specDuration) Type() string { return "duration" }

// positiveDuration is a flag whose zero would otherwise be taken for its default.
type positiveDuration struct{ *duration }

func (d positiveDuration) Set(text string) error {
	if err := d.duration.Set(text); err != nil || *d.duration == 0 {
		return errors.New("want a duration longer than zero, such as 500ms, 30s or 1h30m")
	}
	return nil
}

// byteSize is a flag such as 4096, 64MiB or 2GB.
type byteSize int64

func (b *byteSize) Set(text string) error {
	parsed, err := humanize.ParseBytes(text)
	if err != nil || parsed > math.MaxInt64 {
		return errors.New("want a size that fits 63 bits, such as 4096, 64MiB or 2GB")
	}
	*b = byteSize(parsed)
	return nil
}

func (b *byteSize) String() string {
	if *b > 0 && *b%humanize.MiByte == 0 {
		return strconv.FormatInt(int64(*b/humanize.MiByte), 10) + "MiB"
	}
	return strconv.FormatInt(int64(*b), 10)
}

func (*byteSize) Type() string { return "size" }

// exposed reports whether other hosts might reach an address. A malformed one is refused later.
func exposed(address string) bool {
	host, _, err := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return err == nil && host != "localhost" && !ip.IsLoopback()
}
