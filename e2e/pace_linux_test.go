package e2e

import (
	"bufio"
	"fmt"
	"strconv"
	"testing"
	"time"
)

func TestLeasesKeepToThePaceOfAPipe(t *testing.T) {
	u := newUser(t)
	name := u.create("int8")
	u.insert(name, 0, numberedKeys(40, 2)...).ok()
	u.barrier("close", name).ok()
	reader, writer := newPipe(t)
	take := u.into(writer, "barrier", "take", name, "--follow", "--lease=1h", "--max-unsettled=4")
	u.await(name, "leased", "1")
	equal(t, u.field(name, "ready"), "39") // nothing has been read
	lines := bufio.NewScanner(reader)
	var held []string
	for acknowledged := 0; acknowledged < 40; acknowledged++ {
		for len(held) < min(4, 40-acknowledged) && lines.Scan() {
			held = append(held, fmt.Sprint(parseRows(t, lines.Text())[0]["lease"]))
		}
		if acknowledged%10 == 0 {
			equal(t, u.field(name, "ready"), strconv.Itoa(36-acknowledged))
		}
		u.barrier("ack", name, held[0]).ok()
		held = held[1:]
	}
	take.ok()
}

func TestLeasesQueuedBehindAFilterLastWhileTheReaderProgresses(t *testing.T) {
	u := newTimedUser(t)
	name := u.create("int8", "--max-deliveries=1")
	u.insert(name, 0, numberedKeys(12, 2)...).ok()
	u.barrier("close", name).ok()
	const lease = 6 * time.Second
	take := u.barrier("take", name, "--follow", "--lease", lease.String()) // the harness reads at once
	take.stdout.await(t, `"key":"11"`)
	for _, r := range parseRows(t, take.stdout.String())[:11] {
		time.Sleep(lease / 8) // the work, which in all outlasts a lease
		u.barrier("ack", name, fmt.Sprint(r["lease"])).ok()
	}
	take.ok() // the last lease is not kept for a reader that has stopped
	equal(t, u.field(name, "set_aside"), "1")
}
