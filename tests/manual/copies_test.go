package manual

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A test runs a fragment of a page by holding a copy of it between two comments.
var copiedCode = regexp.MustCompile(`(?ms)^\t*// From (\S+\.md):\n(.*?)^\t*// End of the page's code\.$`)

func TestCopiedCodeIsWhatThePageShows(t *testing.T) {
	paths, err := filepath.Glob("../*/*_test.go")
	require.NoError(t, err)
	copies := 0
	for _, path := range paths {
		for _, match := range copiedCode.FindAllStringSubmatch(read(t, path), -1) {
			copies++
			name, code := match[1], match[2]
			assert.True(t, pageNamed(t, name).shows(code), "%s runs code that %s does not show:\n%s", path, name, code)
		}
	}
	require.Positive(t, copies)
}

func TestCopyThatDiffersIsFound(t *testing.T) {
	p := parsePage("sample.md", "```go\nif ok {\n\tn++\n}\n```\n")
	assert.True(t, p.shows("\tif ok {\n\t\tn++\n\t}\n"))
	assert.False(t, p.shows("if ok {\n\tn--\n}\n"))
	assert.False(t, p.shows("n++\n"))
}

// shows reports whether code is one whole snippet of the page, apart from its spacing.
func (p page) shows(code string) bool {
	return slices.ContainsFunc(p.snippets, func(s snippet) bool { return slices.Equal(strings.Fields(s.code), strings.Fields(code)) })
}
