//go:build deploy

package test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	markdownLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func hasAnchor(page []byte, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(string(page), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksInTheArchiveLeadSomewhere(t *testing.T) {
	t.Parallel()
	archive, links := os.DirFS(theRelease(t)), 0
	check(t, fs.WalkDir(archive, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := fs.ReadFile(archive, name)
		for _, link := range markdownLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(string(text), ""), -1) {
			target := name
			if links++; link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			_, missing := fs.Stat(archive, target)
			if page, _ := fs.ReadFile(archive, target); missing != nil || link[2] != "" && !hasAnchor(page, link[2]) {
				t.Errorf("%s: the link %s is broken", name, link[0])
			}
		}
		return err
	}))
	if links == 0 {
		t.Error("no link was found")
	}
}
