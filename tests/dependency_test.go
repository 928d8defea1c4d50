package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const library = "github.com/seqplugin/seqplugin"

// command runs a program in dir, and returns the lines of its output.
func command(t *testing.T, dir, program string, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s: %s", cmd, &stderr)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// newModule returns the folder of an app that imports the packages.
func newModule(t *testing.T, packages ...string) string {
	dir, source := t.TempDir(), "package main\n"
	for _, path := range packages {
		source += `import _ "` + path + "\"\n"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(source+"func main() {}\n"), 0o600))
	command(t, dir, "go", "mod", "init", "example.com/app")
	return dir
}

// publish commits the checkout to a new repository, and has go fetch the library from
// there as the README says, into a module cache that is filled from the user's own.
func publish(t *testing.T, checkout string) {
	repository := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(t.TempDir(), "config"))
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	command(t, repository, "git", "init", "--bare", "--initial-branch=main")
	command(t, repository, "git", "--work-tree", checkout, "add", "--all")
	command(t, repository, "git", "--work-tree", checkout, "-c", "user.name=test",
		"-c", "user.email=test@example.com", "commit", "--message=test")
	command(t, repository, "git", "config", "--global", "url.file://"+repository+".insteadOf", "https://"+library)

	env := command(t, repository, "go", "env", "GOMODCACHE", "GOPROXY")
	t.Setenv("GOPROXY", "file://"+env[0]+"/cache/download,"+env[1])
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOPRIVATE", library)
}

func TestLibraryAddsLittleToAnApp(t *testing.T) {
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	t.Setenv("GOWORK", "off")
	// GORM's own go.mod names its SQLite driver, so every GORM app lists that one.
	gormRequires, err := os.ReadFile(command(t, checkout, "go", "list", "-m", "-f", "{{.GoMod}}", "gorm.io/gorm")[0])
	require.NoError(t, err)

	check := func(t *testing.T, add ...string) {
		app := newModule(t, library)
		command(t, app, "go", add...)
		command(t, app, "go", "mod", "tidy")
		modules := command(t, app, "go", "list", "-m", "all")
		sums, err := os.ReadFile(filepath.Join(app, "go.sum"))
		require.NoError(t, err)
		require.LessOrEqual(t, len(modules), 24, modules)
		require.LessOrEqual(t, strings.Count(string(sums), "\n"), 36, "%s", sums)
		for _, module := range modules {
			if !strings.Contains(string(gormRequires), strings.Fields(module)[0]+" ") {
				require.NotRegexp(t, "container|docker|moby|sqlite|postgres|pgx|lib/pq|otel/sdk", strings.Fields(module)[0])
			}
		}

		withMetrics := newModule(t, library, library+"/seqotel")
		command(t, withMetrics, "go", add...)
		command(t, withMetrics, "go", "mod", "tidy")
		require.Contains(t, command(t, withMetrics, "go", "list", "-deps"), library+"/seqotel")
	}
	t.Run("from a checkout", func(t *testing.T) { check(t, "mod", "edit", "-replace", library+"="+checkout) })
	t.Run("from a git URL", func(t *testing.T) {
		publish(t, checkout)
		check(t, "get", library+"@main")
	})
}
