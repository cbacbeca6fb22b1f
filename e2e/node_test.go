//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func TestServe(t *testing.T) {
	u, address := loneUser(t)
	u = u.with("DFNODE_ID=solo", "DFNODE_DATA="+t.TempDir(), "DFNODE_LISTEN="+address)
	node := u.run("serve", "--log-format=json", "--log-level=debug")
	name := u.with("DFNODE_TIMEOUT=1m").create("int8")
	u.insert(name, 0, "a").ok()
	equal(t, u.json("status").column("leader"), "solo")
	node.signal(syscall.SIGTERM).ok()
	if len(parseRows(t, node.stderr.String())) == 0 {
		t.Error("the node logged nothing")
	}

	contains(t, u.run("serve", "--id=other").exits(1).stderr.String(), "solo")
	node = u.run("serve", "--log-level=error")
	equal(t, u.barrier("take", name).column("key"), "a")
	node.signal(os.Interrupt).ok()
	equal(t, node.stderr.String(), "")
}

func TestServeStaysOnLoopback(t *testing.T) {
	u, address := loneUser(t)
	// The name is not valid either, so that nothing is bound even if the guard fails.
	for _, flag := range []string{"--listen=0.0.0.0:1", "--listen=:1", "--listen=[::]:1", "--raft-listen=0.0.0.0:1", "--gossip-listen=:1"} {
		u.json("serve", "--id=/", "--data", t.TempDir(), "--listen", address, flag).fails(2, "INVALID_ARGUMENT", "--insecure")
	}
	u.json("serve", "--id=/", "--data", t.TempDir(), "--listen=0.0.0.0:1", "--insecure").fails(2, "INVALID_ARGUMENT", "node name")
}

// startDev returns dev once it is ready, with its nodes' addresses and its leader's pid.
func startDev(u user, args ...string) (dev *command, endpoints []string, leader int) {
	u.t.Helper()
	dev = u.json(append([]string{"dev"}, args...)...)
	dev.stdout.await(u.t, "\n")
	ready := parseRows(u.t, dev.stdout.String())[0]
	for _, entry := range ready["nodes"].([]any) {
		node := entry.(map[string]any)
		endpoints = append(endpoints, fmt.Sprint(node["address"]))
		if node["id"] == ready["leader"] {
			leader, _ = strconv.Atoi(fmt.Sprint(node["pid"]))
		}
	}
	return dev, endpoints, leader
}

func TestDevSurvivesItsLeaderAndCleansUp(t *testing.T) {
	u, address := loneUser(t)
	temporary := t.TempDir()
	dev, endpoints, leader := startDev(u.with("TMPDIR="+temporary, "DFNODE_ADVERTISE=for-serve-only", "DFNODE_DATA=/dev/null"), "--listen", address)
	u.json("dev", "--listen", address).fails(1, "UNKNOWN", "address already in use")
	u = u.at(endpoints...).with("DFNODE_TIMEOUT=1m")
	name := u.create("int8")
	u.insert(name, 0, "a").ok()
	if leader <= 0 || syscall.Kill(leader, syscall.SIGKILL) != nil {
		t.Fatalf("cannot kill the leader, with pid %d", leader)
	}
	equal(t, u.barrier("take", name).column("key"), "a")
	dev.stdout.await(t, "restarted")
	until(t, "every node to answer", func() bool { return strings.Count(u.json("status").ok(), `"reachable":true`) == 3 })

	// timeout(1) and the like signal twice.
	dev.signal(os.Interrupt)
	time.Sleep(time.Millisecond)
	_ = dev.Process.Signal(syscall.SIGTERM)
	equal(t, dev.column("event"), "ready ended restarted")
	equal(t, dev.stderr.String(), "")
	if left, _ := os.ReadDir(temporary); len(left) > 0 || slices.ContainsFunc(endpoints, listening) {
		t.Errorf("dev left files (%v) or nodes behind", left)
	}
}

func TestKilledDevLeavesNoNodeAndKeepsItsData(t *testing.T) {
	u, address := loneUser(t)
	args := []string{"--listen", address, "--nodes=2", "--data", t.TempDir()}
	dev, endpoints, _ := startDev(u, args...)
	name := u.create("int8")
	u.insert(name, 0, "a").ok()
	dev.signal(syscall.SIGKILL).exitCode()
	until(t, "the nodes to exit", func() bool { return !slices.ContainsFunc(endpoints, listening) })

	dev, _, _ = startDev(u, args...)
	equal(t, u.barrier("take", name).column("key"), "a")
	dev.signal(syscall.SIGTERM).ok()
}
