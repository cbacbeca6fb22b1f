package preload

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyAScriptOrModuleOfPythonsIsStartedEarly(t *testing.T) {
	for line, want := range map[string]string{
		"python train.py -c x":                "python -c BOOT train.py -c x",
		"/env/python3.12 -u -X dev -m a.b --": "/env/python3.12 -u -X dev -c BOOT -m a.b --",
		"python":                              "", "python -c train.py": "", "python -I train.py": "", "python -m": "", "python -X": "", "python app.zip": "", "bash train.py": "",
	} {
		args, _, _ := Command(strings.Fields(line))
		if boot := slices.Index(args, "-c"); boot >= 0 {
			args[boot+1] = "BOOT"
		}
		if got := strings.Join(args, " "); got != want {
			t.Errorf("%s becomes %s", line, got)
		}
	}
}
