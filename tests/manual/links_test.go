package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range pages(t) {
		assert.Empty(t, deadLinks(t, p), p.path)
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	mention := regexp.MustCompile(`\bdocs/[a-z]+\.md(#[a-z-]+)?`)
	root := parsePage("../../README.md", "")
	require.NoError(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			for _, target := range mention.FindAllString(read(t, path), -1) {
				assert.True(t, exists(t, root, target), "%s names %s", path, target)
			}
		}
		return err
	}))
}

func TestDeadLinksAreFound(t *testing.T) {
	p := parsePage("../../sample.md", "## The `Setup` call, again\n"+
		"[a](#the-setup-call-again) [b](#setup) [c](LICENSE) [d](nowhere.md) [e](README.md#nowhere) `f[T](g)`\n")
	assert.Equal(t, []string{"#setup", "nowhere.md", "README.md#nowhere"}, deadLinks(t, p))
}

var (
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// deadLinks leaves out links to other sites, so that the test needs no network.
func deadLinks(t *testing.T, p page) (dead []string) {
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
		if target := match[1]; !strings.Contains(target, "://") && !exists(t, p, target) {
			dead = append(dead, target)
		}
	}
	return dead
}

func exists(t *testing.T, p page, target string) bool {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if file != "" {
		path := filepath.Join(filepath.Dir(p.path), file)
		if _, err := os.Stat(path); err != nil || !hasAnchor {
			return err == nil
		}
		p = parsePage(path, read(t, path))
	}
	return slices.ContainsFunc(heading.FindAllStringSubmatch(p.prose, -1), func(match []string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}
