package cli

import (
	"errors"
	"math"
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
