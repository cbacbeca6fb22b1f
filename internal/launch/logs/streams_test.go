package logs

import "testing"

func FuzzChoice(f *testing.F) {
	for _, text := range []string{"3", "0:1, 1:2", "4", "1,2", ":", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c Choice
		if err := c.Set(text); err != nil && c.any() || err == nil && (c.String() != text || c.of(0) > Stdout|Stderr) {
			t.Errorf("%q gives %+v and %v", text, c, err)
		}
	})
}
