package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// MaxDuration keeps sums of log times and durations far from overflow.
const MaxDuration = 10 * 365 * 24 * time.Hour

// Duration checks the duration in the named field. An unset one is zero.
func Duration(field string, message *durationpb.Duration) (time.Duration, error) {
	d := message.AsDuration()
	if d < 0 || d > MaxDuration {
		return 0, fault.Invalid.Errorf("%s is %v; it must be between zero and ten years", field, d)
	}
	return d, nil
}

// OptionalDuration leaves a zero duration unset.
func OptionalDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// PositiveDuration is Duration for a field that zero makes no sense in.
func PositiveDuration(field string, message *durationpb.Duration) (time.Duration, error) {
	d, err := Duration(field, message)
	if err == nil && d == 0 {
		return 0, fault.Invalid.Errorf("%s must be longer than zero", field)
	}
	return d, err
}
