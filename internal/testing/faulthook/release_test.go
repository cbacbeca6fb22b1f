package faulthook_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// traces returns what a binary holds of the hooks. A call of Planted that was not compiled away would
// leave its bug's name.
func traces(t *testing.T, tags string) (found []string, sought int) {
	t.Helper()
	path, err := scratch.Build("./cmd/dfnode", tags)
	if err != nil {
		t.Fatal(err)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	marks := []string{control.Variable, "faulthook/control", "faulthook/disk", "faulthook/on.go", "faulthook.ReadLocally"}
	for _, bug := range faulthook.Bugs() {
		marks = append(marks, string(bug))
	}
	for _, mark := range marks {
		if bytes.Contains(binary, []byte(mark)) {
			found = append(found, mark)
		}
	}
	return found, len(marks)
}

func TestReleaseBinaryHoldsNoHook(t *testing.T) {
	if found, _ := traces(t, ""); len(found) > 0 {
		t.Errorf("the release binary holds %q", found)
	}
	if found, sought := traces(t, "faults"); len(found) != sought {
		t.Errorf("the search is blind: of %d marks, the tagged binary shows only %q", sought, found)
	}
}

func TestTaggedBinaryRunsOnlyForTheHarness(t *testing.T) {
	path, err := scratch.Build("./cmd/dfnode", "faults")
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(path, "version").CombinedOutput(); err == nil || !strings.Contains(string(output), "only for the fault-injection harness") {
		t.Errorf("it gave %v: %s", err, output)
	}
}
