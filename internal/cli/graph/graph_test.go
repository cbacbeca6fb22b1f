package graph

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const twoNodes = `{"nodes":[{"name":"é"},
{"name":"b","kind":"switch","inputs":["é"],"after":[],"source":"f.py:1"}]}`

func TestADefinitionReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parseDefinition(strings.NewReader(twoNodes))
	if err != nil || len(want) != 2 || want[1].Kind != client.SwitchNode {
		t.Fatal(want, err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoNodes)
	for _, text := range []string{"\uFEFF" + twoNodes, strings.ReplaceAll("\n"+twoNodes+"\n\n", "\n", "\r\n"), wide} {
		if got, err := parseDefinition(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestABadDefinitionIsExplained(t *testing.T) {
	for want, text := range map[string]string{
		`"/nodes/0/input" is unknown`:          `{"nodes":[{"name":"a","input":["b"]}]}`,
		`"/nodes/0/inputs" has the wrong type`: `{"nodes":[{"name":"a","inputs":"b"}]}`,
		"duplicate":                            `{"nodes":[{"name":"a","name":"b"}]}`,
		"after top-level value":                twoNodes + twoNodes,
		"invalid UTF-8":                        "{\"nodes\":[{\"name\":\"\xff\"}]}",
		`has no "nodes"`:                       `{}`,
		"EOF":                                  ``,
		"limit of 250000 nodes":                `{"nodes":[` + strings.Repeat("{},", wire.MaxKeys) + `{}]}`,
	} {
		if _, err := parseDefinition(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParseDefinition(f *testing.F) {
	f.Add(twoNodes)
	f.Fuzz(func(t *testing.T, text string) {
		nodes, err := parseDefinition(strings.NewReader(text))
		if err != nil {
			return
		}
		written, _ := json.Marshal(definitionJSON{nodes})
		again, err := parseDefinition(strings.NewReader(string(written)))
		if rewritten, _ := json.Marshal(definitionJSON{again}); err != nil || string(rewritten) != string(written) {
			t.Fatalf("%s reads back as %s, %v", written, rewritten, err)
		}
	})
}

func FuzzParseTypedValues(f *testing.F) {
	for _, text := range []string{"0.5", "int32=[[1],[2]]", `"a=b"`, "string=a=b", "/ckpt", "in32=1", "="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, err := parseTypedValues("--value", []string{text})
		if err == nil && values[0].DType() == 0 {
			t.Fatalf("%q gives no tensor and no error", text)
		}
	})
}

// FuzzDOT checks that a user's text cannot leave its label.
func FuzzDOT(f *testing.F) {
	for _, text := range []string{`a"]; evil [URL="x`, `\N\`, "&lt;b&gt;", "\x1b[2J\n"} {
		f.Add(text)
	}
	const quoted = `"(?:[^"\\&\pC]|\\["\\n]|&amp;)*"`
	whole := regexp.MustCompile(`^digraph \{\n  label=` + quoted + `;\n  n0 \[label=` + quoted + `\];\n\}$`)
	f.Fuzz(func(t *testing.T, text string) {
		node := client.GraphNodeStatus{GraphNode: client.GraphNode{Name: text, Device: text, Source: text}}
		if dot := dotOf(text, []client.GraphNodeStatus{node}); !whole.MatchString(dot) {
			t.Fatal(dot)
		}
	})
}
