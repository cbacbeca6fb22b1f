package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/dfnode/dfnode/"

// mayImport gives each folder those that it may import, and so whatever they may. A row also holds for
// the folders below it, unless they have their own. Tests may import anything.
var mayImport = map[string]string{
	"api": "", "tensor": "", "internal/wait": "", "internal/logging": "",
	"internal/text": "tensor",

	// What both ends share.
	"internal/rpc/fault":    "api",
	"internal/rpc/wire":     "internal/rpc/fault tensor",
	"internal/rpc/activity": "",
	"internal/security":     "internal/rpc/wire",
	"internal/rpc":          "internal/security internal/wait internal/rpc/activity",
	"internal/gossip":       "internal/logging internal/testing/faulthook",

	// The server, from the rules up.
	"internal/state":       "internal/rpc/wire",
	"barrier":              "internal/state",
	"dataflow":             "internal/state",
	"collective/goodput":   "internal/state",
	"collective/roster":    "collective/goodput",
	"collective/kv":        "internal/state",
	"collective/syncpoint": "internal/state",
	"collective":           "collective/roster collective/kv collective/syncpoint",
	"fsm":                  "internal/state internal/testing/faulthook",
	"fsm/ops":              "fsm barrier dataflow collective internal/rpc/activity internal/text",
	"cluster/peerpb":       "",
	"cluster/memory":       "",
	"cluster/replog":       "cluster/peerpb internal/security internal/logging internal/wait internal/testing/faulthook",
	"cluster/liveness":     "fsm internal/gossip internal/wait",
	"cluster/leader":       "cluster/replog cluster/liveness cluster/memory internal/rpc",
	"cluster/members":      "cluster/replog internal/gossip internal/rpc",
	"cluster/maintain":     "cluster/members fsm/ops",
	"cluster":              "cluster/leader cluster/maintain",
	"transport":            "cluster internal/text",

	// The clients.
	"client":                "internal/rpc",
	"worker":                "client internal/gossip",
	"internal/launch":       "worker",
	"internal/localcluster": "client",
	"internal/measure":      "client",
	"internal/cli/core":     "internal/launch internal/text",
	"internal/cli":          "internal/cli/core transport internal/localcluster internal/measure",
	"cmd":                   "internal/cli",

	// Helpers of tests and examples, and the fault hooks.
	"internal/testing/faulthook": "internal/rpc/wire",
	"internal/testing/testport":  "internal/localcluster",
	"internal/testing/scratch":   "internal/testing/testport",
	"internal/testing":           "internal/testing/scratch transport",
	"examples":                   "worker internal/testing/scratch",
	"jepsen/internal/model":      "",
	"jepsen/internal/history":    "",
	"jepsen/internal/check":      "jepsen/internal/model jepsen/internal/history",
	"jepsen":                     "jepsen/internal/check worker internal/testing/scratch cluster/replog",
	"e2e":                        "",
	"deploy":                     "",
}

// ruleFolders hold code that every replica must run alike.
var ruleFolders = []string{"barrier", "collective", "dataflow", "fsm/ops", "internal/state"}

func within(dir, folder string) bool { return dir == folder || strings.HasPrefix(dir, folder+"/") }

func rowOf(dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, found := mayImport[dir]; found {
			return dir
		}
	}
	return ""
}

func reaches(from, to string) bool {
	return from == to || slices.ContainsFunc(strings.Fields(mayImport[from]), func(next string) bool { return reaches(next, to) })
}

// sources returns the hand-written files of the module, without its tests, by path.
func sources(t *testing.T) map[string]*ast.File {
	root, files := os.DirFS("../../.."), map[string]*ast.File{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "bench" || name != "." && strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".pb.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if err == nil {
			files[name], err = parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || files["fsm/machine.go"] == nil {
		t.Fatalf("the walk misses files: %v", err)
	}
	return files
}

func importsOf(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, imported)
	}
	return paths
}

func TestNoFolderImportsUpwards(t *testing.T) {
	for name, file := range sources(t) {
		from := rowOf(path.Dir(name))
		if from == "" {
			t.Errorf("%s is in no row of mayImport", name)
		}
		for _, imported := range importsOf(file) {
			if dir, ours := strings.CutPrefix(imported, module); ours && !reaches(from, rowOf(dir)) {
				t.Errorf("%s imports %s", name, dir)
			}
		}
	}
}

func TestRulesUseNoClockGoroutineSocketOrLock(t *testing.T) {
	banned := []string{"context", "crypto/rand", "log", "math/rand", "net", "os", "runtime", "sync", "syscall", "golang.org/x/sync"}
	timeless := []string{"Duration", "Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour"}
	for name, file := range sources(t) {
		if !slices.ContainsFunc(ruleFolders, func(folder string) bool { return within(name, folder) }) {
			continue
		}
		for _, imported := range importsOf(file) {
			if slices.ContainsFunc(banned, func(folder string) bool { return within(imported, folder) }) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", name)
			case *ast.SelectorExpr:
				if from, is := node.X.(*ast.Ident); is && from.Name == "time" && !slices.Contains(timeless, node.Sel.Name) {
					t.Errorf("%s uses time.%s", name, node.Sel.Name)
				}
			}
		}
	}
}

func TestAProgramThatImportsClientLinksNoServerLibrary(t *testing.T) {
	for name, file := range sources(t) {
		if !reaches("client", rowOf(path.Dir(name))) {
			continue
		}
		for _, imported := range importsOf(file) {
			if within(imported, "github.com/hashicorp") || within(imported, "go.etcd.io") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestNoTypeDoesEverything(t *testing.T) {
	const most = 55
	methods := map[string]int{}
	for name, file := range sources(t) {
		for _, declared := range file.Decls {
			if function, is := declared.(*ast.FuncDecl); is && function.Recv != nil {
				for node := range ast.Preorder(function.Recv.List[0].Type) {
					if receiver, is := node.(*ast.Ident); is {
						methods[path.Dir(name)+"."+receiver.Name]++
						break
					}
				}
			}
		}
	}
	for receiver, count := range methods {
		if count > most {
			t.Errorf("%s has %d methods, over %d: give a part of its job to another type", receiver, count, most)
		}
	}
}

func TestSafetyNamesTestsThatExist(t *testing.T) {
	var tests []byte
	for _, pattern := range []string{"*_test.go", "replog/*_test.go", "replog/*/*_test.go"} {
		paths, _ := filepath.Glob("../../../cluster/" + pattern) // the pattern is valid
		for _, name := range paths {
			text, _ := os.ReadFile(name)
			tests = append(tests, text...)
		}
	}
	page, err := os.ReadFile("../../../cluster/replog/SAFETY.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(string(page), -1) {
		if !strings.Contains(string(tests), "func "+name+"(") {
			t.Errorf("there is no %s", name)
		}
	}
}
