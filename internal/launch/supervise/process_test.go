package supervise

import (
	"bufio"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Keep()
	m.Run()
}

// shell runs a script, and returns its output, which ends once every process that holds it has.
func shell(t *testing.T, script string) (*Process, *bufio.Reader) {
	t.Helper()
	output, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	_ = output.SetDeadline(time.Now().Add(time.Minute))
	p, err := Start(Command{Args: []string{"sh", "-c", script}, Env: os.Environ(), Stdout: stdout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		_ = output.Close()
	})
	return p, bufio.NewReader(output)
}

func TestStatusIsPassedOn(t *testing.T) {
	for script, want := range map[string]Status{
		"exit 0": {}, "exit 137": {Code: 137}, "kill -9 $$": {137, syscall.SIGKILL},
	} {
		if p, _ := shell(t, script); p.Status() != want {
			t.Errorf("%s: got %v, want %v", script, p.Status(), want)
		}
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	_, err := Start(Command{Args: []string{"./no-such-program"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-program: no such file") {
		t.Fatalf("got %v", err)
	}
}

func TestProgramBehindAShellOutlastsItToSaveItsWork(t *testing.T) {
	p, output := shell(t, `sh -c 'trap "sleep 0.2; echo saved; exit" TERM; echo ready; while :; do sleep 0.05; done'; true`)
	_, _ = output.ReadString('\n')
	p.Signal(syscall.SIGTERM)
	if rest, err := io.ReadAll(output); string(rest) != "saved\n" || p.Status().Signal != syscall.SIGTERM {
		t.Fatalf("got %q, %v and %v", rest, err, p.Status())
	}
	<-p.Gone()
}

func TestKillReachesWhatTheCommandLeftBehind(t *testing.T) {
	p, output := shell(t, `(trap "" TERM; sleep 600 & sleep 600) & exit 3`)
	if p.Status().Code != 3 {
		t.Fatalf("got %v", p.Status())
	}
	p.Kill()
	if _, err := io.ReadAll(output); err != nil {
		t.Fatalf("something still runs: %v", err)
	}
	<-p.Gone()
}
