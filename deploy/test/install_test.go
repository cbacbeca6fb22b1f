//go:build deploy

package test

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/testport"
)

// unpackRelease builds this machine's archive, checks its sum, and returns the directory that it holds.
var unpackRelease = sync.OnceValues(func() (string, error) {
	archive, err := output(exec.Command(repository+"/scripts/release", shared, runtime.GOOS+"/"+runtime.GOARCH))
	if err != nil {
		return "", err
	}
	archive = strings.TrimSpace(archive)
	_, err = output(exec.Command("sh", "-c", `cd "$0" && sha256sum --check SHA256SUMS && tar -xzf "$1"`, shared, archive))
	return strings.TrimSuffix(archive, ".tar.gz"), err
})

func theRelease(t *testing.T) string {
	t.Helper()
	dir, err := unpackRelease()
	check(t, err)
	return dir
}

type image struct {
	files           string
	User            string
	Env, Entrypoint []string
}

func buildah(args ...string) *exec.Cmd {
	cmd := exec.Command("buildah", append([]string{"--storage-driver=vfs", "--root", shared + "/images", "--runroot", shared + "/run"}, args...)...)
	cmd.Env = append(os.Environ(), "BUILDAH_ISOLATION=chroot")
	return cmd
}

// buildImage builds from the release archive, and leaves a container named "dfnode".
var buildImage = sync.OnceValues(func() (image, error) {
	release, err := unpackRelease()
	step := func(args ...string) (text string) {
		if err == nil {
			text, err = output(buildah(args...))
		}
		return strings.TrimSpace(text)
	}
	step("build", "--file", release+"/deploy/image/Dockerfile", "--tag", "dfnode", release)
	step("from", "--pull-never", "--name", "dfnode", "localhost/dfnode")
	files, description := step("mount", "dfnode"), step("inspect", "--type=image", "localhost/dfnode")
	var inspected struct{ OCIv1 struct{ Config image } }
	if err == nil {
		err = json.Unmarshal([]byte(description), &inspected)
	}
	inspected.OCIv1.Config.files = files
	return inspected.OCIv1.Config, err
})

func theImage(t *testing.T) image {
	t.Helper()
	built, err := buildImage()
	check(t, err)
	return built
}

// startDev runs `dfnode dev` with a binary, and returns a client that runs the same one.
func startDev(t *testing.T, binary string) (c client, endpoint string) {
	t.Helper()
	endpoint = fmt.Sprint("127.0.0.1:", testport.Block(t, 30))
	dev := start(t, "dfnode dev", exec.Command(binary, "dev", "--listen", endpoint, "--data", t.TempDir()))
	t.Cleanup(func() { dev.stop(time.Minute) })
	c = func(args ...string) *exec.Cmd { return exec.Command(binary, append(args, "--endpoints", endpoint)...) }
	succeed(t, c("ready", "--timeout=2m"))
	return c, endpoint
}

// goIn builds as scripts/release does, to share its compiled packages.
func goIn(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOBIN="+dir+"/bin")
	return cmd
}

func TestReleaseArchiveRunsAJoin(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(theRelease(t), "dfnode")
	file, err := elf.Open(binary)
	check(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	version := decode[struct{ Version string }](t, run(t, binary, "version", "--json")).Version
	contains(t, binary, "/dfnode-v", "/dfnode-"+version+"-linux-"+runtime.GOARCH+"/")
	read(t, theRelease(t), "api/dfnode/v1/barrier.proto")
	read(t, theRelease(t), "python/pyproject.toml")
	c, _ := startDev(t, binary)
	c.join(t)
}

func TestGoInstallFromACloneRunsAJoin(t *testing.T) {
	t.Parallel()
	theRelease(t) // or both would compile the same packages
	clone := t.TempDir()
	run(t, "git", "clone", "--quiet", repository, clone)
	succeed(t, goIn(clone, "install", "./cmd/dfnode"))
	c, _ := startDev(t, clone+"/bin/dfnode")
	c.join(t)
}

func TestAnotherModuleRunsAJoin(t *testing.T) {
	t.Parallel()
	_, endpoint := startDev(t, filepath.Join(theRelease(t), "dfnode"))
	dir := t.TempDir()
	run(t, "cp", repository+"/examples/join/main.go", repository+"/go.sum", dir)
	succeed(t, goIn(dir, "mod", "init", "example.com/user"))
	succeed(t, goIn(dir, "mod", "edit", "-replace=github.com/dfnode/dfnode="+absolute(t, repository)))
	joined := succeed(t, goIn(dir, "run", "-mod=mod", ".", "-endpoints", endpoint, "-timeout=2m"))
	contains(t, joined, "sample-0 [0 0] even\n", "sample-9 [9 81] odd\n")
}

func TestImageHoldsOneProgramAndRunsItWithoutRoot(t *testing.T) {
	t.Parallel()
	built := theImage(t)
	if programs := run(t, "find", built.files, "-type", "f", "-not", "-empty", "-perm", "/111", "-printf", "/%P"); programs != built.Entrypoint[0] {
		t.Errorf("the image holds the programs %s", programs)
	}
	dir := directory(t, "0:0", "777")
	succeed(t, buildah("run", "--volume", dir+":/out", "dfnode", "dfnode", "copy-binary", "/out"))
	if got := run(t, "stat", "--format=%u:%g %a", dir+"/dfnode"); got != "65532:65532 755\n" {
		t.Errorf("the copy's owner and mode are %s", got)
	}
}
