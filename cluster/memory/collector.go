package memory

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// With a small state and much traffic, Go would collect a hundred times a second. The heap gets
	// room for what is allocated in collectionGap instead, up to mostHeadroom. Above bulkRate, the gap
	// grows with the rate.
	collectionGap = 100 * time.Millisecond
	bulkRate      = 48 << 20
	mostHeadroom  = 128 << 20
	paceInterval  = 250 * time.Millisecond
	usualPercent  = 100
	// leastHeap is the smallest heap that Go paces itself by.
	leastHeap = 4 << 20
)

// Govern runs the collector for a node with so many bytes, until stop is called. GOGC and GOMEMLIMIT
// overrule it.
func Govern(bytes int64) (stop func()) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes / 4 * 3) // sockets and the mapped log take memory too
	}
	stopped := make(chan struct{})
	if os.Getenv("GOGC") == "" {
		go pace(stopped)
	}
	return func() { close(stopped) }
}

func pace(stopped <-chan struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var before uint64
	for percent := usualPercent; ; {
		select {
		case <-time.After(paceInterval):
		case <-stopped:
			return
		}
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		// Setting it stops the world, so small changes are let pass.
		if wanted := percentFor(allocated-before, live); 4*wanted > 5*percent || 4*wanted < 3*percent || wanted == usualPercent && wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		before = allocated
	}
}

// percentFor returns the GOGC for a live heap, given what was allocated in the last interval.
func percentFor(allocated, live uint64) int {
	rate := float64(allocated) / paceInterval.Seconds()
	headroom := min(rate*collectionGap.Seconds()*max(rate/bulkRate, 1), mostHeadroom)
	return max(usualPercent, int(100*headroom/float64(max(live, leastHeap))))
}
