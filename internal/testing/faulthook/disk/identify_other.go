//go:build !linux

package disk

import (
	"errors"
	"os"
)

func identify(*os.File, string) (id string, isDir bool, err error) {
	return "", false, errors.ErrUnsupported
}
