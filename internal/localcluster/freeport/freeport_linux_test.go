package freeport_test

import (
	"cmp"
	"fmt"
	"os/exec"
	"testing"

	"github.com/dfnode/dfnode/internal/localcluster/freeport"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

func TestNoChildKeepsAPortThatWasChecked(t *testing.T) {
	address, forked := fmt.Sprint("127.0.0.1:", testport.Block(t, 1)), make(chan error, 1)
	go func() {
		var err error
		for range 50 {
			err = cmp.Or(err, exec.Command("true").Run())
		}
		forked <- err
	}()
	var err error
	for len(forked) == 0 {
		err = cmp.Or(err, freeport.Check("tcp", address), freeport.Check("udp", address))
	}
	if err := cmp.Or(err, <-forked); err != nil {
		t.Fatal(err)
	}
}
