package wire

import "strings"

// Suffixed derives a name from another, which it shortens as far as MaxNameBytes demands. The suffix
// goes last so that a credential for the one name's prefix covers both.
func Suffixed(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), MaxNameBytes-len(suffix))], "") + suffix
}
