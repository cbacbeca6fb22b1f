package statuspage

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// crowd has many viewers fetch pages without a pause for a minute of simulated time, from a leader that
// takes 100 ms to answer. It returns how many pages were made, and how many were served and refused.
func crowd(t *testing.T, viewers int, target func(viewer int) string) (made, served, refused int64) {
	var limitReads, ok, busy atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		handler := New(Source{
			Status: func(context.Context) (*pb.StatusResponse, error) { return &pb.StatusResponse{Leader: "n1"}, nil },
			// A page takes two reads in a row: of the findings, and of the rest.
			Read: func(_ context.Context, method string, _ []byte) ([]byte, error) {
				if time.Sleep(50 * time.Millisecond); method == pb.LimitService_GetLimits_FullMethodName {
					limitReads.Add(1)
				}
				return nil, nil
			},
		})
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		var viewing sync.WaitGroup
		for viewer := range viewers {
			viewing.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(2 * time.Second) {
					response, request := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, target(viewer), nil)
					request.Header.Set("Accept-Encoding", "gzip")
					if handler.ServeHTTP(response, request); response.Code == http.StatusOK {
						ok.Add(1)
					} else if response.Code == http.StatusServiceUnavailable {
						busy.Add(1)
					}
				}
			})
			time.Sleep(time.Millisecond)
		}
		<-ctx.Done()
		made = limitReads.Load()
		viewing.Wait()
		time.Sleep(longestQueue + time.Second)
		finished := limitReads.Load()
		if time.Sleep(time.Hour); limitReads.Load() > finished {
			t.Errorf("%d pages were made long after their viewers had gone", limitReads.Load()-finished)
		}
	})
	return made, ok.Load(), busy.Load()
}

func TestViewersOfOnePageShareItsReads(t *testing.T) {
	made, served, refused := crowd(t, 200, func(int) string { return "/" })
	if made > 60 || served < 200*25 || refused > 0 {
		t.Errorf("%d pages were made in a minute, %d served and %d refused", made, served, refused)
	}
}

func TestDifferentPagesTakeAFifthOfTheTime(t *testing.T) {
	made, _, refused := crowd(t, 2*maxShared, func(viewer int) string { return fmt.Sprint("/?prefix=", viewer) })
	if made < 110 || made > 120 || refused == 0 {
		t.Errorf("%d pages of 100 ms were made in a minute, and %d refused", made, refused)
	}
}

// FuzzQuery checks that a query's link leads back to it, so that no two pages share a key.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"", "job=a%26rank%3D1&rank=0", "only=sync&from=%00&prefix=+", "rank=-1&job=j", "from=x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		values, _ := url.ParseQuery(raw)
		q, err := parseQuery(values)
		if err != nil {
			return
		}
		values, _ = url.ParseQuery(q.link()[1:])
		if again, err := parseQuery(values); err != nil || again != q {
			t.Errorf("%+v came back as %+v, %v", q, again, err)
		}
	})
}
