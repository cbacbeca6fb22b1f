//go:build !unix

package localcluster

import (
	"errors"
	"os"
	"syscall"
)

func ownProcessGroup() *syscall.SysProcAttr { return nil }

func freeze(*os.Process, bool) error { return errors.ErrUnsupported }
