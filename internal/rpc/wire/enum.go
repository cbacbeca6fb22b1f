package wire

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// EnumWord returns "alive" for TASK_STATE_ALIVE, nothing for an unspecified value, and the number of
// one that this release does not know.
func EnumWord(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	known := values.ByNumber(value.Number())
	switch {
	case value.Number() == 0:
		return ""
	case known == nil:
		return strconv.Itoa(int(value.Number()))
	}
	prefix := len(values.ByNumber(0).Name()) - len("UNSPECIFIED")
	return strings.ToLower(string(known.Name()[prefix:]))
}

// ParseEnumWord reverses EnumWord. What says what the word stands for.
func ParseEnumWord[E interface {
	~int32
	protoreflect.Enum
}](what, word string) (E, error) {
	var known []string
	values := E(0).Descriptor().Values()
	for i := range values.Len() {
		value := E(values.Get(i).Number())
		if text := EnumWord(value); text == word {
			return value, nil
		} else if text != "" {
			known = append(known, text)
		}
	}
	return 0, fault.Invalid.Errorf("the %s %.80q is not one of %s", what, word, strings.Join(known, ", "))
}
