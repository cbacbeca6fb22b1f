package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/testing/baseline"
)

// surface returns a line for each way to name a command below cmd, or one of its flags.
func surface(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
	}
	add := func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		lines = append(lines, path+" --"+f.Name)
		if f.Shorthand != "" {
			lines = append(lines, path+" -"+f.Shorthand)
		}
		for _, variable := range f.Annotations[core.SharedEnvAnnotation] {
			lines = append(lines, path+" $"+variable)
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	for _, child := range cmd.Commands() {
		lines = append(lines, surface(child)...)
	}
	return lines
}

func TestNoCommandOrFlagDisappears(t *testing.T) {
	a := core.NewApp(nil, io.Discard, io.Discard)
	baseline.Check(t, "../../testdata/api/cli.txt", surface(rootCommand(a)))
}

// fieldInText matches a tag, or a name whose value is yet to be filled in, which those in help texts are not.
var fieldInText = regexp.MustCompile(`json:"(\w+)|"(\w+)":(?:%|\[?\x60$)`)

// jsonFields returns the names that a piece of source gives to fields: in tags, as keys of maps, and in JSON written by hand.
func jsonFields(source ast.Node) (fields []string) {
	addKey := func(key ast.Expr) {
		if literal, ok := key.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			fields = append(fields, strings.Trim(literal.Value, `"`))
		}
	}
	for node := range ast.Preorder(source) {
		switch node := node.(type) {
		case *ast.KeyValueExpr:
			addKey(node.Key)
		case *ast.IndexExpr:
			addKey(node.Index)
		case *ast.BasicLit:
			for _, match := range fieldInText.FindAllStringSubmatch(node.Value, -1) {
				fields = append(fields, match[1]+match[2])
			}
		}
	}
	return fields
}

// A field is known by the type or function that names it. When one of those is renamed, rename it in the baseline too.
func TestNoJSONFieldDisappears(t *testing.T) {
	paths, _ := filepath.Glob("*/*.go") // the pattern is valid
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") })
	var present []string
	// The commands also print backup.Info and client.GraphNode.
	for _, path := range append(paths, "version.go", "../rpc/backup/backup.go", "../../client/graph.go") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(node ast.Node) bool {
			var owner string
			switch node := node.(type) {
			case *ast.FuncDecl:
				owner = node.Name.Name
			case *ast.TypeSpec:
				owner = node.Name.Name
			default:
				return true
			}
			for _, field := range jsonFields(node) {
				present = append(present, strings.ToLower(owner[:1])+owner[1:]+" "+field)
			}
			return false
		})
	}
	baseline.Check(t, "../../testdata/api/json.txt", present)
}
