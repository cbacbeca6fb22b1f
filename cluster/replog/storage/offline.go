package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// OwnerOf returns the name of the node whose data directory is at path. Unlike Open, it creates nothing.
func OwnerOf(path string) (string, error) {
	identity, _, err := readIdentity(filepath.Join(path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is not a dfnode data directory: it has no %s", path, identityFile)
	} else if err != nil {
		return "", (&Dir{path: path}).explain(err)
	}
	return NameOf(identity.ID), nil
}
