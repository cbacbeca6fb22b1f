//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// procField returns a number from one of the files in which Linux describes a process.
func procField(b *testing.B, pid int, file, after string, skip int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		b.Skip("this benchmark reads /proc")
	}
	_, rest, _ := strings.Cut(string(text), after)
	return must(strconv.ParseFloat(strings.Fields(rest)[skip], 64))
}

func cpuSeconds(b *testing.B, pid int) float64 {
	const ticksPerSecond = 100
	return (procField(b, pid, "stat", ") ", 11) + procField(b, pid, "stat", ") ", 12)) / ticksPerSecond
}

// joinMany joins tasks side by side, a hundred to a client, and returns once each is a member.
func joinMany(b *testing.B, cluster *scratch.Cluster, size int, config worker.Config) []*worker.Generation {
	config.Job, config.Logger = "many", slog.New(slog.NewTextHandler(b.Output(), nil))
	generations := make([]*worker.Generation, size)
	joining, ctx := errgroup.WithContext(b.Context())
	var c *client.Client
	for i := range size {
		if i%100 == 0 {
			c = cluster.Client(b)
		}
		c, config := c, config
		config.Task = client.TaskSpec{Name: fmt.Sprint("task-", i), Host: fmt.Sprint("host-", i/8), Addresses: []string{fmt.Sprint("host-", i/8, ":29500")}}
		joining.Go(func() error {
			task, err := worker.Join(ctx, c, config)
			if err == nil {
				generations[i], err = task.Next(ctx)
			}
			return err
		})
	}
	if err := joining.Wait(); err != nil {
		b.Fatal(err)
	}
	return generations
}

// dismiss fails the benchmark if the generation has not lasted, and then ends the job.
func dismiss(b *testing.B, generations []*worker.Generation) {
	for _, g := range generations {
		if cause := context.Cause(g.Context()); cause != nil {
			b.Fatal(cause)
		}
	}
	if err := generations[0].Task().Job().Abort(b.Context(), "measured"); err != nil {
		b.Fatal(err)
	}
	var closing sync.WaitGroup
	for _, g := range generations {
		closing.Go(func() {
			<-g.Task().Context().Done()
			_ = g.Task().Close()
		})
	}
	closing.Wait()
}

// BenchmarkFormJob times a job from its first join until every task has its rank, on three nodes. Each
// task has a heartbeat and a watch of its own. The job then idles, for the cost of its heartbeats.
func BenchmarkFormJob(b *testing.B) {
	const idle = 10 * time.Second
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				cluster := scratch.ForTest(b, 3)
				pid, c := must(cluster.Leader(b.Context())).PID(), cluster.Client(b)
				lastEntry := func() float64 { return float64(must(c.Status(b.Context())).Nodes[0].AppliedIndex) }
				memory := procField(b, pid, "status", "VmRSS:", 0)
				b.StartTimer()
				generations := joinMany(b, cluster, size, worker.Config{Spec: client.JobSpec{MinSize: size}, HeartbeatsOnly: true})
				b.StopTimer()
				b.ReportMetric((procField(b, pid, "status", "VmHWM:", 0)-memory)/1024, "leader-MiB")
				cpu, entry := cpuSeconds(b, pid), lastEntry()
				time.Sleep(idle)
				b.ReportMetric(100*(cpuSeconds(b, pid)-cpu)/idle.Seconds(), "idle-leader-%cpu")
				b.ReportMetric((lastEntry()-entry)/idle.Seconds(), "idle-entries/s")
				dismiss(b, generations)
				cluster.Kill()
			}
		})
	}
}

// BenchmarkGossipUnderLoad holds 200 members of memberlist for a minute, while they meet at a sync point
// as fast as they can. It fails if one is evicted.
func BenchmarkGossipUnderLoad(b *testing.B) {
	const size, hold = 200, time.Minute
	cluster := scratch.ForTest(b, 3)
	generations := joinMany(b, cluster, size, worker.Config{Spec: client.JobSpec{MinSize: size}})
	c := cluster.Client(b)
	for task, err := range c.Job("many").Tasks(b.Context()) {
		awaitGossip(b, c, c.Job("many").Task(must(task, err).Name, task.Incarnation))
	}
	b.ResetTimer()
	ctx, cancel := context.WithTimeout(b.Context(), time.Duration(b.N)*hold)
	defer cancel()
	var arrivals atomic.Int64
	var load sync.WaitGroup
	for _, g := range generations {
		load.Go(func() {
			for {
				if _, err := g.Sync(ctx, "step"); err != nil {
					return
				}
				arrivals.Add(1)
			}
		})
	}
	load.Wait()
	b.StopTimer()
	b.ReportMetric(float64(arrivals.Load())/b.Elapsed().Seconds(), "arrivals/s")
	dismiss(b, generations)
}

// BenchmarkReplaceTask signals one of two launchers. It reports when the other hears of its death, and
// when the command runs in the spare.
func BenchmarkReplaceTask(b *testing.B) {
	for _, death := range []struct {
		name   string
		signal syscall.Signal
		flags  []string
	}{
		{"killed", syscall.SIGKILL, nil},
		{"frozen", syscall.SIGSTOP, nil},
		{"killed-without-gossip", syscall.SIGKILL, []string{"--no-gossip"}},
	} {
		b.Run(death.name, func(b *testing.B) {
			cluster := scratch.ForTest(b, 3)
			var notices, restarts []float64
			for b.Loop() {
				notice, restart := replaceTask(b, cluster, fmt.Sprint("job-", len(notices)), death.signal, death.flags)
				notices, restarts = append(notices, notice.Seconds()), append(restarts, restart.Seconds())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Sorted(slices.Values(notices))[len(notices)/2], "median-notice-s")
			b.ReportMetric(slices.Max(notices), "max-notice-s")
			b.ReportMetric(slices.Max(restarts), "max-restart-s")
		})
	}
}

func replaceTask(b *testing.B, cluster *scratch.Cluster, job string, signal syscall.Signal, flags []string) (notice, restart time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), patience)
	var launchers sync.WaitGroup
	defer launchers.Wait()
	defer cancel()
	launch := func() (process *os.Process, awaitLine func(string)) {
		args := []string{"run", "--endpoints", strings.Join(cluster.Endpoints(), ","), "--job", job, "--size=2"}
		cmd := exec.CommandContext(ctx, must(scratch.Binary()), slices.Concat(args, flags, []string{"sh", "-c", "echo running; exec sleep 600"})...)
		lines := bufio.NewScanner(must(cmd.StdoutPipe()))
		cmd.Stderr, cmd.Env = cmd.Stdout, append(os.Environ(), "TMPDIR="+b.TempDir())
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		launchers.Go(func() { _ = cmd.Wait() })
		return cmd.Process, func(phrase string) {
			for lines.Scan() {
				if strings.Contains(lines.Text(), phrase) {
					return
				}
			}
			b.Fatalf("a launcher never said %q", phrase)
		}
	}
	_, survivorSays := launch()
	victim, victimSays := launch()
	victimSays("running")
	_, spareSays := launch()
	time.Sleep(2 * time.Second) // for the job to settle
	start := time.Now()
	_ = victim.Signal(signal)
	survivorSays("stopping the command")
	notice = time.Since(start)
	spareSays("running")
	return notice, time.Since(start)
}
