package seqplugin_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRootPackageLinksOnlyGORMAndTheMySQLDriver(t *testing.T) {
	modules := func(packages ...string) []string {
		out, err := exec.Command("go", append([]string{"list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}, packages...)...).Output()
		require.NoError(t, err)
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	}
	require.Equal(t, modules("gorm.io/gorm", "github.com/go-sql-driver/mysql"), modules("."))
}

func TestREADMECodeComesFromTheExamples(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(text)
	}
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := oneLine(read("example_test.go"))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("README.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		for line := range strings.Lines(block[1]) {
			require.Contains(t, examples, oneLine(line))
		}
	}
}
