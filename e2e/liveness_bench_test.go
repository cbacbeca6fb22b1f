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

// joinMany joins tasks side by side, so many to a client, and returns once each is a member.
func joinMany(b *testing.B, cluster *scratch.Cluster, size, perClient int, config worker.Config) []*worker.Generation {
	config.Job, config.Logger = "many", slog.New(slog.NewTextHandler(b.Output(), nil))
	generations := make([]*worker.Generation, size)
	joining, ctx := errgroup.WithContext(b.Context())
	var c *client.Client
	for i := range size {
		if i%perClient == 0 {
			c = cluster.Client(b)
		}
		c, config := c, config
		config.Task = client.TaskSpec{Name: fmt.Sprint("task-", i), Host: fmt.Sprint("host-", i), Addresses: []string{fmt.Sprint("host-", i, ":29500")}, Processes: 8}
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

// BenchmarkLargeJob takes tasks of eight ranks through the life of a job, on three nodes. Each has a heartbeat
// and a watch of its own.
func BenchmarkLargeJob(b *testing.B) {
	for _, job := range []struct{ size, perClient int }{{1250, 1}, {2500, 1}, {1250, 25}, {12_500, 25}} {
		b.Run(fmt.Sprintf("%d-tasks-%d-to-a-connection", job.size, job.perClient), func(b *testing.B) {
			for b.Loop() {
				largeJob(b, job.size, job.perClient)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func largeJob(b *testing.B, size, perClient int) {
	const idle = 5 * time.Second
	ctx, cluster := b.Context(), scratch.ForTest(b, 3, "--max-memory=8GiB")
	defer cluster.Kill()
	leader, start := must(cluster.Leader(ctx)), time.Now()
	generations := joinMany(b, cluster, size, perClient, worker.Config{Spec: client.JobSpec{MinSize: size}, HeartbeatsOnly: true})
	b.ReportMetric(time.Since(start).Seconds(), "form-s")
	everyTask := func(step func(i int) error) float64 {
		start, all := time.Now(), errgroup.Group{}
		for i := range generations {
			all.Go(func() error { return step(i) })
		}
		must(0, all.Wait())
		return time.Since(start).Seconds()
	}
	meet := func(i int) error {
		_, err := generations[i].Sync(ctx, "step")
		return err
	}
	b.ReportMetric(slices.Sorted(slices.Values([]float64{everyTask(meet), everyTask(meet), everyTask(meet)}))[1], "sync-s")
	cpu := cpuSeconds(b, leader.PID())
	time.Sleep(idle)
	b.ReportMetric(100*(cpuSeconds(b, leader.PID())-cpu)/idle.Seconds(), "idle-leader-%cpu")

	lost, spare := generations[0].Task(), must(worker.Join(ctx, cluster.Client(b), worker.Config{
		Job: "many", Spec: client.JobSpec{MinSize: size}, Task: client.TaskSpec{Name: "spare", Processes: 8}, HeartbeatsOnly: true,
	}))
	start = time.Now()
	must(0, lost.Job().Evict(ctx, lost.Name(), "measured"))
	everyTask(func(i int) (err error) {
		<-generations[i].Context().Done()
		task := generations[i].Task()
		if task == lost {
			task = spare
		}
		generations[i], err = task.Next(ctx)
		return err
	})
	b.ReportMetric(time.Since(start).Seconds(), "lose-task-s")
	b.ReportMetric(procField(b, leader.PID(), "status", "VmHWM:", 0)/1024, "leader-MiB")
	leader.Kill()
	b.ReportMetric(everyTask(meet), "lose-leader-s")
	dismiss(b, generations)
	_ = lost.Close()
}

// BenchmarkGossipUnderLoad holds 200 members of memberlist for a minute, while they meet at a sync point
// as fast as they can. It fails if one is evicted.
func BenchmarkGossipUnderLoad(b *testing.B) {
	const size, hold = 200, time.Minute
	cluster := scratch.ForTest(b, 3)
	generations := joinMany(b, cluster, size, 100, worker.Config{Spec: client.JobSpec{MinSize: size}})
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
