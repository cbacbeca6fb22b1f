package wire

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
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
