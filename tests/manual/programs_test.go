package manual

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// A whole program is a main with a comment that starts "// Output:", or a file
// of tests. It runs as written, on SQLite, and then with that one call changed.
func TestProgramsPrintWhatTheySay(t *testing.T) {
	programs := map[string]string{}
	for _, p := range pages(t) {
		for _, s := range p.snippets {
			if s.isProgram() {
				programs[fmt.Sprint(strings.TrimSuffix(filepath.Base(p.path), ".md"), "_", s.line)] = withOutputCheck(s.code)
			}
		}
	}
	programs["restart"] = pageNamed(t, "README.md").snippets[0].code + restartCheck
	// The examples of go doc have no database in their own module, so there they are only compiled.
	programs["godoc"] = strings.NewReplacer(
		`"gorm.io/driver/mysql"`, `"github.com/glebarez/sqlite"`,
		`mysql.Open("user:password@/database?parseTime=true")`, `sqlite.Open(":memory:")`,
		`"user:password@/database"`, `serverDSN`,
		"// It prints:", "// Output:",
	).Replace(read(t, "../../example_test.go"))

	binaries := build(t, programs)
	for name, code := range programs {
		binary := filepath.Join(binaries, name+".test")
		t.Run(name+"/sqlite", func(t *testing.T) { runEach(t, binary, code, func(*testing.T) string { return "" }) })
		t.Run(name+"/server", func(t *testing.T) {
			runEach(t, binary, code, func(t *testing.T) string { return testdb.New(t).DSN() })
		})
	}
}

// restartCheck runs the README's program twice on one database.
const restartCheck = `
func Example() {
	main()
	main()
	// Output:
	// SO-000001 SO-000002
	// SO-000003 SO-000004
}
`

var (
	outputComment = regexp.MustCompile(`// Output:.*\n(\s*//.*\n)*`)
	testFunction  = regexp.MustCompile(`(?m)^func ((?:Test|Example)\w*)\(`)
	openSQLite    = regexp.MustCompile(`sqlite\.Open\("[^"]*"\)`)
)

func withOutputCheck(code string) string {
	if !strings.Contains(code, "\nfunc main() {") {
		return code
	}
	return code + "\nfunc Example() {\nmain()\n" + outputComment.FindString(code) + "}\n"
}

// runEach runs each test and example of code by itself, in an empty database.
func runEach(t *testing.T, binary, code string, newDatabase func(*testing.T) string) {
	functions := testFunction.FindAllStringSubmatch(code, -1)
	require.NotEmpty(t, functions)
	for _, match := range functions {
		t.Run(match[1], func(t *testing.T) {
			dsn := newDatabase(t)
			if match[1] == "ExampleNewAllocator" && (dsn == "" || testdb.EngineOf(dsn) != testdb.MySQL) {
				t.Skip("This example opens MySQL without GORM.")
			}
			run := exec.Command(binary, "-test.v", "-test.run=^"+match[1]+"$")
			run.Dir, run.Env = t.TempDir(), append(os.Environ(), "MANUAL_DSN="+dsn, "GORACE=atexit_sleep_ms=0")
			out, err := run.CombinedOutput()
			require.NoError(t, err, "%s", out)
			require.Contains(t, string(out), "--- PASS: "+match[1], "does it state its output?")
		})
	}
}

// build makes a test binary of each program with one go command, and returns their folder.
func build(t *testing.T, programs map[string]string) string {
	dir := t.TempDir()
	compile := exec.Command("go", "test", "-c", raceFlag(), "-vet=off",
		"-ldflags=-s", "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir+"/")
	overlay := map[string]string{}
	add := func(program, file, code string) {
		path := filepath.Join(dir, program+"_"+file)
		require.NoError(t, os.WriteFile(path, []byte(code), 0o600))
		overlay[filepath.Join(program, file)] = path
	}
	for name, code := range programs {
		add(name, "program_test.go", openSQLite.ReplaceAllString(code, "orServer($0)"))
		add(name, "server_test.go", packageClause.ReplaceAllString(read(t, "testdata/server.go"), packageClause.FindString(code)))
		compile.Args = append(compile.Args, "./"+name)
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), text, 0o600))
	out, err := compile.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

// raceFlag returns the flag that this test was built with, so that a second build finds its packages compiled.
func raceFlag() string {
	build, _ := debug.ReadBuildInfo()
	return "-race=" + strconv.FormatBool(slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}
