package logs

import (
	"bufio"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStuckReaderCostsOnlyWhatItsSinkCannotHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		s := NewSink(writer, func(err error) { t.Error(err) })
		s.limit = 10
		for _, line := range []string{"first line\n", "dropped\n", "dropped\n"} {
			s.paced([]byte(line), nil)
		}
		fmt.Fprintln(s, "the launcher's own")
		s.Flush(nil)
		go func() {
			time.Sleep(time.Second)
			_ = writer.Close()
		}()
		want := "first line\n\ndfnode: dropped 16 bytes here, since nothing read them\nthe launcher's own\n"
		if got, _ := io.ReadAll(reader); string(got) != want {
			t.Errorf("the reader got %q", got)
		}
	})
}

func TestASlowReaderLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		s := NewSink(writer, func(err error) { t.Error(err) })
		s.limit = 10
		go func() {
			for range 100 {
				s.paced([]byte("line\n"), nil)
			}
			s.Flush(nil)
			_ = writer.Close()
		}()
		lines := 0
		for scanner := bufio.NewScanner(reader); scanner.Scan() && scanner.Text() == "line"; lines++ {
			time.Sleep(patience / 10)
		}
		if lines != 100 {
			t.Errorf("the reader got %d lines", lines)
		}
	})
}
