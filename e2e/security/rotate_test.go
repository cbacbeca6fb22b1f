//go:build unix

package security

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
	"github.com/dfnode/dfnode/worker"
)

// shell runs dfnode commands, with no variable of dfnode's but its own.
type shell struct {
	t   *testing.T
	env []string
}

func (s shell) with(env ...string) shell { return shell{s.t, slices.Concat(s.env, env)} }

// run returns what a command printed, which must include the phrase.
func (s shell) run(exit int, phrase string, args ...string) string {
	s.t.Helper()
	binary := must(scratch.Binary()) // first, since building it may outlast the command's time
	cmd := exec.CommandContext(testcluster.Context(s.t), binary, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DFNODE_") }), s.env...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit || !bytes.Contains(output, []byte(phrase)) {
		s.t.Fatalf("dfnode %q ended with %v, want %d and %q:\n%s", args, cmd.ProcessState, exit, phrase, output)
	}
	return string(output)
}

// load passes tuples through a barrier, and fails at the first error or stray tuple.
func load(ctx context.Context, stop *atomic.Bool, b *client.Barrier, passed *atomic.Int64) error {
	for ; !stop.Load(); time.Sleep(5 * time.Millisecond) {
		key := fmt.Sprint(passed.Load())
		if err := b.Insert(ctx, 0, []string{key}, []tensor.Tensor{tensor.Scalar[int64](0)}); err != nil {
			return err
		}
		if batch, err := b.Take(ctx, 1); err != nil || batch.Tuples[0].Key != key {
			return errors.Join(err, fmt.Errorf("took %+v in place of %s", batch, key))
		}
		passed.Add(1)
	}
	return nil
}

// The drill of docs/security.md. Nodes and clients use the directories in place, so each step reaches them by itself.
func TestRotateCertificatesUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := scratch.SecureForTest(t, 3, "--log-level", "debug", "--election-timeout", "3s")
	sh := shell{t, []string{"DFNODE_PKI=" + string(cluster.PKI), "DFNODE_ENDPOINTS=" + strings.Join(cluster.Endpoints(), ",")}}
	sh.run(0, "write:team/", "certs", "issue", "cert", "--write", "team/")
	sh.run(0, "write:team/", "certs", "issue", "token", "--write", "team/", "--token")
	old := filepath.Join(t.TempDir(), "old")
	check(t, os.CopyFS(old, os.DirFS(string(cluster.PKI))))
	as := func(dir string) *client.Client {
		return cluster.Client(t, client.WithCredentials(client.Credentials{Dir: dir}))
	}

	clients, ctx := errgroup.WithContext(testcluster.Context(t))
	var stop atomic.Bool
	var passed [2]atomic.Int64
	for i, name := range []string{"cert", "token"} {
		b := must(as(cluster.PKI.Path(name)).CreateBarrier(ctx, "team/"+name, oneInt))
		clients.Go(func() error { return load(ctx, &stop, b, &passed[i]) })
	}
	task := must(worker.Join(ctx, as(cluster.PKI.Path("cert")), worker.Config{Job: "team/j", Spec: client.JobSpec{MinSize: 1}}))
	defer task.Close()
	generation := must(task.Next(ctx))

	settle := func(what string, holds func() bool) {
		t.Helper()
		testcluster.Until(t, what, func() bool { return holds() || ctx.Err() != nil })
		first, second := passed[0].Load(), passed[1].Load()
		testcluster.Until(t, "the load goes on", func() bool { return passed[0].Load() > first+20 && passed[1].Load() > second+20 || ctx.Err() != nil })
	}
	for _, step := range []struct {
		args []string
		cas  int
	}{{[]string{"renew"}, 1}, {[]string{"rotate", "trust"}, 2}, {[]string{"rotate", "switch"}, 2}, {[]string{"rotate", "finish"}, 1}} {
		sh.run(0, "Copy each directory", append([]string{"certs"}, step.args...)...)
		for _, node := range cluster.Nodes {
			id := must(trust.ReadCertificates(filepath.Join(cluster.PKI.Path(node.ID), trust.CertFile)))[0].SerialNumber.Text(16)
			settle(fmt.Sprint(node.ID, " has followed ", step.args), func() bool {
				log := string(must(os.ReadFile(node.LogPath)))
				last, _, _ := strings.Cut(log[max(strings.LastIndex(log, "reloaded the TLS"), 0):], "\n")
				return strings.Contains(last, id) && strings.Contains(last, fmt.Sprint("cas=", step.cas))
			})
		}
	}
	for _, name := range []string{"cert", "token"} {
		stale := client.Credentials{Dir: filepath.Join(old, name), CACert: filepath.Join(cluster.PKI.Path(name), trust.CAFile)}
		_, err := cluster.Client(t, client.WithCredentials(stale)).Status(ctx)
		refused(t, "the old "+name, err, codes.Unauthenticated, "a CA that the node trusts")
	}
	gossipsAnew(ctx, t, as(cluster.PKI.Path("token")))
	check(t, cluster.WaitReady(ctx)) // through every node, and no process has ended
	stop.Store(true)
	check(t, errors.Join(clients.Wait(), context.Cause(generation.Context())))
	for _, node := range cluster.Nodes {
		holdsNoSecret(t, node.LogPath, string(must(os.ReadFile(node.LogPath))), old, string(cluster.PKI))
	}
}

// gossipsAnew waits until the leader has a task in its pool that knows only the present gossip key.
func gossipsAnew(ctx context.Context, t *testing.T, c *client.Client) {
	t.Helper()
	keys := must(trust.FollowGossipKeys(c.Credentials().GossipKeyFile))
	pool := must(gossip.Start(gossip.Config{Listen: "127.0.0.1:0", Advertise: "127.0.0.1:0", Role: gossip.RoleTask, Keys: keys, Logger: slog.New(slog.DiscardHandler)}))
	defer pool.Close()
	must(c.Job("team/late").Join(ctx, client.TaskSpec{Name: "t", GossipAddress: pool.Address(), GossipName: pool.Name()}, client.JobSpec{MinSize: 1}))
	testcluster.Until(t, "the nodes gossip under the new key", func() bool { return len(pool.Members(gossip.RoleNode)) == 3 })
}

func holdsNoSecret(t *testing.T, what, text string, pkis ...string) {
	t.Helper()
	secrets := 0
	for _, dir := range pkis {
		for _, path := range slices.Concat(must(filepath.Glob(dir+"/*/*.key")), must(filepath.Glob(dir+"/*/token"))) {
			for word := range strings.FieldsSeq(string(must(os.ReadFile(path)))) {
				if len(word) < 40 {
					continue
				}
				if secrets++; strings.Contains(text, word[len(word)-24:]) {
					t.Errorf("%s holds a part of %s", what, path)
				}
			}
		}
	}
	if secrets == 0 {
		t.Errorf("%q hold no secret to look for", pkis)
	}
}
