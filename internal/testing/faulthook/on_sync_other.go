//go:build faults && !linux

package faulthook

import (
	"errors"

	"github.com/dfnode/dfnode/internal/testing/faulthook/disk"
)

func interceptSyncs(*disk.Disk) error { return errors.ErrUnsupported }
