package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// The examples of go doc have no database in their own module, so they are only
// compiled there. This test gives them one, and checks what they say they print.
func TestExamplesOfGoDocPrintWhatTheySay(t *testing.T) {
	source, err := os.ReadFile("../example_test.go")
	require.NoError(t, err)
	runnable := strings.NewReplacer(
		`"gorm.io/driver/mysql"`, `"os"; "github.com/seqplugin/seqplugin/example/internal/connect"`,
		`mysql.Open("user:password@/database?parseTime=true")`, `connect.To(os.Getenv("SEQPLUGIN_DSN"))`,
		"// It prints:", "// Output:",
	).Replace(string(source))

	dir := t.TempDir()
	file, overlay, binary := filepath.Join(dir, "example_test.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "examples")
	asPackage, err := json.Marshal(map[string]map[string]string{"Replace": {"godoc/example_test.go": file}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, []byte(runnable), 0o600))
	require.NoError(t, os.WriteFile(overlay, asPackage, 0o600))
	out, err := exec.Command("go", "test", "-c", race(), "-vet=off", "-overlay", overlay, "-o", binary, "./godoc").CombinedOutput()
	require.NoError(t, err, "%s", out)

	run := func(t *testing.T, dsn string) {
		t.Setenv("SEQPLUGIN_DSN", dsn)
		out, err := exec.Command(binary, "-test.v").CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS: Example (")
		require.Equal(t, strings.Count(runnable, "// Output:"), strings.Count(string(out), "--- PASS"), "%s", out)
	}
	t.Run("server", func(t *testing.T) { run(t, testdb.New(t).DSN()) })
	t.Run("sqlite", func(t *testing.T) { run(t, "") })
}

// race returns the flag that this test was built with, so that a second build finds its packages compiled.
func race() string {
	build, _ := debug.ReadBuildInfo()
	return "-race=" + strconv.FormatBool(slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}
