package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// A page is a Markdown file, split into its Go code and its prose.
type page struct {
	path     string
	prose    string
	snippets []snippet
}

// A snippet is Go code that starts at a line of a file.
type snippet struct {
	path string
	line int
	code string
}

func (s snippet) isProgram() bool { return packageClause.MatchString(s.code) }

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
	fencedBlock   = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
)

func pages(t *testing.T) []page {
	var all []page
	for _, pattern := range []string{"../../*.md", "../../docs/*.md"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			all = append(all, parsePage(path, read(t, path)))
		}
	}
	return all
}

// pageNamed takes a path from the repository's root.
func pageNamed(t *testing.T, name string) page {
	path := filepath.Join("../..", name)
	return parsePage(path, read(t, path))
}

func parsePage(path, text string) page {
	p := page{path: path, prose: fencedBlock.ReplaceAllString(text, "")}
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
		indent, language, code := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		if language == "go" {
			code = strings.ReplaceAll("\n"+code, "\n"+indent, "\n")[1:]
			p.snippets = append(p.snippets, snippet{path, 1 + strings.Count(text[:at[6]], "\n"), code})
		}
	}
	return p
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
