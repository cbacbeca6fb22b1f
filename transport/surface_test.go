package transport_test

import (
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/testing/baseline"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func inManual(t *testing.T, pattern string) [][]string {
	t.Helper()
	manual, err := os.ReadFile("../docs/monitoring.md")
	check(t, err)
	return regexp.MustCompile(pattern).FindAllStringSubmatch(string(manual), -1)
}

// TestTheManualListsExactlyTheMetrics ties the rows to what a node serves.
func TestNoMetricDisappears(t *testing.T) {
	t.Parallel()
	var present []string
	word := regexp.MustCompile(`\w+`)
	for _, row := range inManual(t, "(?m)^\\| `(dfnode_\\w+)` (\\| \\w+ \\|[^|]*)\\|") {
		for _, typeOrLabel := range word.FindAllString(row[2], -1) {
			present = append(present, row[1]+" "+typeOrLabel)
		}
	}
	baseline.Check(t, "../testdata/api/metrics.txt", present)
}

func TestNoRouteDisappears(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1, func(config *cluster.Config) { config.Pprof = true })
	var present []string
	for _, match := range inManual(t, "`(/[a-z/]*)`") {
		route := match[1]
		testcluster.Until(t, route+" is served", func() bool {
			status, _ := fetch(t, c.Endpoints()[0], route)
			return status == http.StatusOK
		})
		present = append(present, route)
	}
	baseline.Check(t, "../testdata/api/http.txt", present)
}
