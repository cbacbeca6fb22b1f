package report

import (
	"bytes"
	_ "embed" // the template
	"fmt"
	"html/template"
	"os"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"seconds": func(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) },
}).Parse(pageText))

// WritePage writes the run as one HTML file that needs no other.
func (r Run) WritePage(path string) error {
	var total Summary
	total.Add(r)
	var page bytes.Buffer
	if err := pageTemplate.Execute(&page, struct {
		Run
		Calls    map[string]Outcomes
		Schedule []history.Op
		Plots    plots
	}{r, total.calls, r.From(history.Faults), plot(r)}); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o600)
}
