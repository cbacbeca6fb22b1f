package graph

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// maxDefinitionBytes leaves room for the largest request, written out.
const maxDefinitionBytes = 64 << 20

type definitionJSON struct {
	Nodes []client.GraphNode `json:"nodes"`
}

func readDefinition(a *core.App, args []string) ([]client.GraphNode, error) {
	input, err := a.OpenInput(args)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	return parseDefinition(input)
}

// parseDefinition refuses unknown and repeated fields, since a misspelt one would silently drop an edge.
func parseDefinition(input io.Reader) ([]client.GraphNode, error) {
	var definition definitionJSON
	counts := json.JoinUnmarshalers(
		core.AtMost[client.GraphNode](wire.MaxKeys, "the definition", "nodes"),
		core.AtMost[string](wire.MaxFields, "the definition", "fields and edges"),
	)
	text := &io.LimitedReader{R: core.DecodeText(input), N: maxDefinitionBytes + 1}
	err := json.UnmarshalRead(text, &definition, json.RejectUnknownMembers(true), json.WithUnmarshalers(counts))
	switch refusal, tooMany := errors.AsType[*fault.Error](err); {
	case text.N == 0:
		return nil, fault.Limit.Errorf("the definition is over the limit of %s", core.Size(maxDefinitionBytes))
	case tooMany:
		return nil, refusal
	case err != nil:
		return nil, fault.Invalid.Errorf(`the definition is not of the form {"nodes":[{"name":...},...]}: %.400s`, jsonProblem(err))
	case definition.Nodes == nil:
		return nil, fault.Invalid.Errorf(`the definition has no "nodes"`)
	}
	return definition.Nodes, nil
}

// jsonProblem explains an error without naming Go's types.
func jsonProblem(err error) string {
	misfit, found := errors.AsType[*json.SemanticError](err)
	switch {
	case !found:
		return strings.TrimPrefix(err.Error(), "jsontext: ")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("the field at %q is unknown", misfit.JSONPointer)
	}
	return fmt.Sprintf("the value at %q has the wrong type", misfit.JSONPointer)
}

// parseTypedValues reads the values of a flag, each such as 0.5 or float32=[1,2].
func parseTypedValues(flag string, texts []string) ([]tensor.Tensor, error) {
	values := make([]tensor.Tensor, len(texts))
	for i, text := range texts {
		name, value, typed := strings.Cut(text, "=")
		if !typed || !core.ArgumentValue(text).Bare() {
			name, value = "", text
		}
		dtype, err := core.ParseDType(name)
		if err == nil {
			values[i], err = core.ArgumentValue(value).Parse(dtype)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %.80q: %w", flag, text, err)
		}
	}
	return values, nil
}
