//go:build frameworks && unix

package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func init() {
	drivers["python"] = func(t *testing.T) []string {
		prefix, err := exec.Command("../../scripts/conda-env", "torch").Output()
		if err != nil {
			t.Fatalf("the Python environment is missing: %v", err)
		}
		// So that `go test` runs again after the Python has changed.
		_, _ = os.ReadDir(".")
		_, _ = os.ReadDir("../../python/src/dfnode")
		return []string{"env", "PYTHONPATH=../../python/src", filepath.Join(strings.TrimSpace(string(prefix)), "bin", "python"), "-B", "driver.py"}
	}
}
