package plain

import (
	"regexp"
	"strings"
)

// control matches a carriage return, a backspace, or an escape sequence: of the kinds CSI, OSC, or any other.
var control = regexp.MustCompile(`[\r\x08]|\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)

// Screen returns what a terminal would show of a program's output: without colours, and with what a
// progress bar wrote over gone. It follows the cursor only within a line.
func Screen(output string) string {
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		lines[i] = shown(line)
	}
	return strings.Join(lines, "\n")
}

func shown(line string) string {
	var cells []rune
	column, done := 0, 0
	write := func(text string) {
		for _, r := range text {
			for len(cells) <= column {
				cells = append(cells, ' ')
			}
			cells[column] = r
			column++
		}
	}
	for _, at := range control.FindAllStringIndex(line, -1) {
		write(line[done:at[0]])
		switch done = at[1]; line[at[0]:at[1]] {
		case "\r", "\x1b[G", "\x1b[1G":
			column = 0
		case "\b":
			column = max(column-1, 0)
		case "\x1b[K", "\x1b[0K":
			cells = cells[:min(column, len(cells))]
		case "\x1b[2K":
			cells = cells[:0]
		}
	}
	write(line[done:])
	return strings.TrimRight(string(cells), " ")
}

// Lines returns the lines of [Screen], each as [Text].
func Lines(output string) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(Screen(output), "\n")) {
		lines = append(lines, Text(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	return lines
}
