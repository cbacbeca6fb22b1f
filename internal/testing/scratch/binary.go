package scratch

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const module = "github.com/dfnode/dfnode"

var buildOnce = sync.OnceValues(func() (string, error) { return Build("./cmd/dfnode", "") })

// Binary builds dfnode, once for each process, and returns its path. The path is the same for every
// run from one source tree, so the go command links again only after a change. It needs the working
// directory to be in that tree. With GOFLAGS=-race, the binary detects races too.
func Binary() (string, error) { return buildOnce() }

// Build is Binary for any command of this module, with any build tags, and is not remembered.
func Build(pkg, tags string) (string, error) {
	root, err := sourceRoot()
	if err != nil {
		return "", err
	}
	dir, unlock, err := lockCache(root)
	if err != nil {
		return "", err
	}
	defer unlock()
	binary, err := compile(root, pkg, tags, dir)
	if err != nil {
		return "", err
	}
	return binary, dependOnSources(root)
}

func sourceRoot() (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("cannot find the source of dfnode from the working directory: %w", err)
	}
	return strings.TrimSpace(string(listed)), nil
}

// lockCache returns the directory for what is built from a source, and keeps other processes out of it.
func lockCache(source string) (dir string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	dir = filepath.Join(cache, "dfnode-scratch", fmt.Sprintf("%.8x", sha256.Sum256([]byte(source+os.Getenv("GOFLAGS")))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	return dir, func() { _ = lock.Close() }, lock.Lock()
}

func compile(root, pkg, tags, dir string) (string, error) {
	binary := filepath.Join(dir, tags, filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", binary, pkg)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return binary, nil
}

// dependOnSources looks at each source file, because `go test` reuses a result unless a file that
// the test's own process looked at has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // such as a directory that another process has just removed
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".go" || entry.Name() == "go.mod":
			_, _ = os.Stat(path)
		}
		return nil
	})
}
