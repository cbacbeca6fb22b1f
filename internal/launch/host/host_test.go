package host

import "testing"

var spellings = map[string]string{
	"gpu-1": "gpu-1", "10.0.0.7\r": "10.0.0.7", "[::1]": "::1", "0:0::1": "::1", "::ffff:10.0.0.7": "10.0.0.7",
	"0.0.0.0": "", "[::]": "", "gpu-1:80": "", "tcp://gpu-1": "", "": "",
}

func TestParse(t *testing.T) {
	for text, want := range spellings {
		if got, err := Parse(text); got != want || (err == nil) == (want == "") {
			t.Errorf("%q gives %q and %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := Parse(text); err == nil && name == "" {
			t.Errorf("%q gives no host and no error", text)
		}
	})
}

func TestGPUsFollowsTheVariable(t *testing.T) {
	for list, want := range map[string]int{"": 0, "-1": 0, "NoDevFiles": 0, "3": 1, "0, 2,GPU-ab": 3, "0,-1,2": 1} {
		if t.Setenv("CUDA_VISIBLE_DEVICES", list); GPUs() != want {
			t.Errorf("%q shows %d GPUs", list, GPUs())
		}
	}
}
