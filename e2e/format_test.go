//go:build unix

package e2e

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/localcluster"
)

var rewriteFixtures = flag.Bool("rewrite-fixtures", false, "write the fixtures of the latest format level, unless it has been released")

func fixture(level uint32, name string) string {
	return fmt.Sprintf("testdata/format-%d/%s", level, name)
}

// The directory holds each object twice: in its snapshot, and in the log after that.
var fixturePrefixes = []string{"snapshot/", "log/"}

// bulk is base64 of a value that is large enough for a side file.
var bulk = strings.Repeat("YnVs", 11<<10)

func latestLevel() uint32 {
	_, known := ops.NewMachine().Levels()
	return known
}

// released says that a level's logs are recorded, which scripts/check-api does at its first release.
func released(level uint32) bool {
	_, err := os.Stat(fmt.Sprintf("../fsm/testdata/level-%d.logs.gz", level))
	return err == nil
}

func TestDirectoriesAndBackupsOfEveryFormatOpen(t *testing.T) {
	if *rewriteFixtures && !released(latestLevel()) {
		writeFixtures(t, latestLevel())
	}
	t.Parallel()
	for level := uint32(1); level <= latestLevel(); level++ {
		passed := t.Run(fmt.Sprint(level), func(t *testing.T) { openFixtures(t, level) })
		if !passed && !released(level) {
			t.Logf("level %d may still change; if it has: go test ./e2e -run EveryFormat -rewrite-fixtures", level)
		}
	}
}

func openFixtures(t *testing.T, level uint32) {
	o := newOperator(t, 1)
	node := o.Nodes[0]
	archive, err := zip.OpenReader(fixture(level, "directory.zip"))
	o.must(err)
	defer archive.Close()
	o.must(errors.Join(node.Wipe(), os.CopyFS(node.DataDir, archive), node.Start()))
	p := o.player(node, level)
	p.play("directory")
	p.play("both")
	contains(t, node.LogTail(50), "loaded the saved state")

	backup := fixture(level, "backup")
	equal(t, o.json("snapshot", "restore", "--force", backup).column("format_level"), fmt.Sprint(level))
	p.play("backup")
	p.play("both")
	objects, _ := parseRows(t, o.json("snapshot", "inspect", backup).ok())[0]["objects"].(map[string]any)
	for _, kind := range ops.Table.Kinds() {
		if objects[kind] == nil && level == latestLevel() {
			t.Errorf("the fixtures hold no %s", kind)
		}
	}
}

func writeFixtures(t *testing.T, level uint32) {
	o := newOperator(t, 1, "--snapshot-bytes=96KiB")
	node := o.Nodes[0]
	o.player(node, level).writeAroundASnapshot(node)
	o.json("snapshot", "save", fixture(level, "backup")).ok()
	node.Kill()
	equal(t, strings.Count(node.LogTail(100), "took a snapshot"), 1)
	o.must(os.RemoveAll(filepath.Join(node.DataDir, "addresses.json")))
	equal(t, len(must(os.ReadDir(filepath.Join(node.DataDir, "entries")))), 1)
	file, err := os.Create(fixture(level, "directory.zip"))
	o.must(err)
	archive := zip.NewWriter(file)
	o.must(errors.Join(archive.AddFS(os.DirFS(node.DataDir)), archive.Close(), file.Close()))
}

// player makes the calls in the calls.txt of each level up to its own, as plain RPCs.
type player struct {
	operator
	conn  *grpc.ClientConn
	level uint32
	// token and generation are the latest that were issued.
	token, generation string
}

func (o operator) player(node *localcluster.Node, level uint32) *player {
	return &player{operator: o, conn: o.dial(node.Address), level: level}
}

func (p *player) writeAroundASnapshot(node *localcluster.Node) {
	p.playFor("write", fixturePrefixes[0])
	for !strings.Contains(node.LogTail(5), "took a snapshot") {
		p.call(`SetLimits {"limits":{"maxObjects":777}}`)
	}
	p.playFor("write", fixturePrefixes[1])
}

func (p *player) play(section string) {
	for _, prefix := range fixturePrefixes {
		p.playFor(section, prefix)
	}
}

func (p *player) playFor(section, prefix string) {
	for level := uint32(1); level <= p.level; level++ {
		p.playFrom(fixture(level, "calls.txt"), section, prefix)
	}
}

func (p *player) playFrom(path, section, prefix string) {
	text, err := os.ReadFile(path)
	p.must(err)
	_, lines, found := strings.Cut(string(text), "["+section+"]\n")
	equal(p.t, found, true)
	lines, _, _ = strings.Cut(lines, "\n[")
	for line := range strings.Lines(lines) {
		line = strings.NewReplacer("$", prefix, "TOKEN", p.token, "GENERATION", p.generation, "BULK", bulk).Replace(strings.TrimSpace(line))
		if waits, isWait := strings.CutPrefix(line, "& "); isWait {
			p.leaveWaiting(waits)
		} else if line != "" {
			p.call(line)
		}
	}
}

func (p *player) leaveWaiting(line string) {
	waits := func() int64 {
		_, used, err := p.client.Limits(p.ctx)
		p.must(err)
		return used.Waits
	}
	before := waits()
	go func() { _, _ = invokeByName(p.ctx, p.conn, line) }() // it fails when the node is killed
	until(p.t, line+" to wait", func() bool { return waits() > before })
}

func (p *player) call(line string) {
	line, part, _ := strings.Cut(line, " => ")
	got, err := invokeByName(p.ctx, p.conn, line)
	if err != nil {
		p.t.Errorf("%s: %v", line, err)
		return
	}
	if token, issued := cmp.Or(got["token"], got["lease"]).(string); issued {
		p.token = token
	}
	if status, _ := got["status"].(map[string]any); status["placement"] != nil {
		p.generation, _ = status["placement"].(map[string]any)["generation"].(string)
	}
	var want any
	p.must(json.Unmarshal([]byte(cmp.Or(part, "{}")), &want))
	if !hasPart(got, want) {
		p.t.Errorf("%s\n got %v\nwant %v", line, got, want)
	}
}

// invokeByName takes the name of a method and its request in JSON.
func invokeByName(ctx context.Context, conn *grpc.ClientConn, line string) (got map[string]any, err error) {
	name, body, _ := strings.Cut(line, " ")
	paths := ops.Table.Methods()
	i := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, "/"+name) })
	if i < 0 {
		return nil, fmt.Errorf("there is no method %s", name)
	}
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Replace(paths[i][1:], "/", ".", 1)))
	if err != nil {
		return nil, err
	}
	method := found.(protoreflect.MethodDescriptor)
	request, response := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	if err := protojson.Unmarshal([]byte(body), request); err != nil {
		return nil, err
	}
	if err := conn.Invoke(ctx, paths[i], request, response); err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(protojson.MarshalOptions{EmitDefaultValues: true}.Format(response)), &got)
	return got, err
}

// hasPart ignores the fields that want leaves out, such as ages, and those that later releases add.
func hasPart(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, part := range want {
			if !hasPart(fields[name], part) {
				return false
			}
		}
		return true
	case []any:
		items, isList := got.([]any)
		return isList && slices.EqualFunc(items, want, hasPart)
	}
	return got == want
}
