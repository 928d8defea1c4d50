package manual

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A fragment is a snippet with no package clause. It mixes statements with
// declarations, and sees the prelude and the earlier declarations of its page.
func TestSnippetsCompile(t *testing.T) {
	c := newChecker(t)
	for _, p := range pages(t) {
		assert.NoError(t, c.checkPage(p))
	}
}

func TestSnippetsThatDoNotCompileAreFound(t *testing.T) {
	err := newChecker(t).checkPage(parsePage("sample.md", strings.Join([]string{
		"```go", "type Order struct{ Total int }", "```",
		"```go", "unused := order.Total", "```",
		"```go", "id := seq.Next(ctx, order.No)", "```",
		"```go", "db.Create(...)", "```",
	}, "\n")))
	require.ErrorContains(t, err, "sample.md:8: order.No undefined")
	require.ErrorContains(t, err, "sample.md:11: expected operand")
	require.NotContains(t, err.Error(), "sample.md:5")
}

// A checker runs Go's type checker on fragments. Unlike the compiler, it can let
// an unused variable pass, and it needs no process for each one.
type checker struct {
	files    *token.FileSet
	importer types.Importer
	prelude  snippet
}

var (
	importPath = regexp.MustCompile(`(?m)^\t(?:\w+ )?"(.*)"$`)
	// A declaration is one line, or runs to the next closing brace in the first column.
	declaration = regexp.MustCompile(`(?m)^(?:type|func(?: \((?:\w+ )?\*?(\w+)\))?) (\w+)(?:.*\{(?: *//.*)?\n(?s:.*?)^\}|.*)`)
	unused      = regexp.MustCompile(`(declared|imported( as \w+)?) and not used`)
)

func newChecker(t *testing.T) checker {
	c := checker{files: token.NewFileSet(), prelude: snippet{"prelude.go", 1, read(t, "testdata/prelude.go")}}
	list := exec.Command("go", "list", raceFlag(), "-export", "-f", "{{.ImportPath}}\t{{.Export}}")
	for _, match := range importPath.FindAllStringSubmatch(c.prelude.code, -1) {
		list.Args = append(list.Args, match[1])
	}
	list.Stderr = os.Stderr
	out, err := list.Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "\t")
		exports[path] = file
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

func (c checker) checkPage(p page) error {
	var errs []error
	declared := declarations{}
	header := declared.takeFrom(c.prelude)
	for _, s := range p.snippets {
		if !s.isProgram() {
			statements := declared.takeFrom(s)
			body := fmt.Sprintf("func _() error {\n//line %s:%d\n%s\nreturn nil\n}", s.path, s.line, statements)
			errs = append(errs, c.check(s, header+strings.Join(slices.Collect(maps.Values(declared)), "")+body))
		}
	}
	return errors.Join(errs...)
}

// check returns the errors of source that lie in s. The rest was checked when it
// was declared, perhaps against a type that s has replaced.
func (c checker) check(s snippet, source string) error {
	file, err := parser.ParseFile(c.files, "prelude.go", source, 0)
	if err != nil {
		return err
	}
	var errs []error
	config := types.Config{Importer: c.importer, Error: func(err error) {
		var e types.Error
		errors.As(err, &e)
		at := c.files.Position(e.Pos)
		if inEarlierSnippet := at.Filename == s.path && at.Line < s.line; !inEarlierSnippet && !unused.MatchString(e.Msg) {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("manual", c.files, []*ast.File{file}, nil) // config.Error has seen each error
	return errors.Join(errs...)
}

// declarations holds the source of types and functions by name, and of methods as Type.Name.
type declarations map[string]string

// takeFrom adds the declarations of s, and returns its code with blank lines in their place.
func (d declarations) takeFrom(s snippet) (rest string) {
	for _, at := range declaration.FindAllStringSubmatchIndex(s.code, -1) {
		name := s.code[at[4]:at[5]]
		if isMethod := at[2] >= 0; isMethod {
			name = s.code[at[2]:at[3]] + "." + name
		}
		maps.DeleteFunc(d, func(other, _ string) bool { return strings.HasPrefix(other, name+".") })
		d[name] = fmt.Sprintf("//line %s:%d\n%s\n", s.path, s.line+strings.Count(s.code[:at[0]], "\n"), s.code[at[0]:at[1]])
	}
	return declaration.ReplaceAllStringFunc(s.code, func(code string) string { return strings.Repeat("\n", strings.Count(code, "\n")) })
}
