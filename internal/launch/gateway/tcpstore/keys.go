package tcpstore

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

const (
	// These keep the keys of PyTorch's workers and of torchrun's agents apart from each other, and from the
	// rest of a job's store.
	keyPrefix   = "tcpstore:"
	agentPrefix = "tcpstore-agents:"
)

func isAgentKey(key string) bool { return strings.HasPrefix(key, "/torch.rendezvous.") }

// storeKey escapes what is not UTF-8, since PyTorch's keys are any bytes.
func storeKey(key string) string {
	var escaped strings.Builder
	if isAgentKey(key) {
		escaped.WriteString(agentPrefix)
	} else {
		escaped.WriteString(keyPrefix)
	}
	for key != "" {
		r, size := utf8.DecodeRuneInString(key)
		if r == '%' || r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, "%%%02X", key[0])
		} else {
			escaped.WriteString(key[:size])
		}
		key = key[size:]
	}
	return escaped.String()
}

func storeKeys(keys []string) []string {
	stored := make([]string, len(keys))
	for i, key := range keys {
		stored[i] = storeKey(key)
	}
	return stored
}

// clientKey reverses storeKey. A key that something else wrote under the prefix may be neither's.
func clientKey(stored string) (key string, ok bool) {
	_, escaped, _ := strings.Cut(stored, ":")
	key, err := url.PathUnescape(escaped)
	return key, err == nil && storeKey(key) == stored
}
