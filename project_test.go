package seqplugin_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRootPackageLinksOnlyGORMAndTheMySQLDriver(t *testing.T) {
	modules := func(packages ...string) []string {
		list := []string{"list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}
		out, err := exec.Command("go", append(list, packages...)...).Output()
		require.NoError(t, err)
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	}
	require.Equal(t, modules("gorm.io/gorm", "github.com/go-sql-driver/mysql"), modules("."))
}
