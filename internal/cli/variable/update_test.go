package variable

import (
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// FuzzUpdateFile holds that any input is an update, or is refused as bad input.
func FuzzUpdateFile(f *testing.F) {
	f.Add([]byte(`{"if":[{"name":"a","value":[1]},{"name":"b","exists":false}],"writes":[{"name":"a","add":[2]},{"name":"b","set":"x"}]}`))
	f.Add([]byte(`{"writes":[{"name":"a","set":null,"delete":true,"dtype":"int7"}]}`))
	f.Add([]byte(`{"if":[{"name":"a","version":-1}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := parseUpdateFile(text)
		if err == nil {
			_, _, err = file.convert(map[string]tensor.DType{"a": tensor.Int8})
		}
		if err != nil && !fault.Invalid.Has(err) && !fault.Limit.Has(err) {
			t.Fatalf("%q gave %v", text, err)
		}
	})
}
