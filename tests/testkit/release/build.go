package release

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

//go:embed testdata/main.go
var source []byte

var errNoCommit = errors.New("this is no git clone that holds commit " + Commit + " (git fetch --unshallow)")

// program returns the path of the built program. It is kept in the cache of scripts/install,
// under a name that changes with its source.
var program = sync.OnceValues(func() (string, error) {
	sum := sha256.Sum256(source)
	path := sandbox.Cached(fmt.Sprintf("release/%s-%x", Commit, sum[:6]))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, build(path)
})

// build renames the program into place, since several packages may build it at once.
func build(path string) error {
	if _, err := run("", "git", "cat-file", "-e", Commit+"^{commit}"); err != nil {
		return errNoCommit
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	tree, err := os.MkdirTemp(filepath.Dir(path), "tree")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tree)
	if err := checkOut(tree); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tree, "tests", "main.go"), source, 0o600); err != nil {
		return err
	}
	if _, err := run(tree, "go", "build", "-ldflags=-s", "-o", "program", "tests/main.go"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(tree, "program"), path)
}

// checkOut writes the commit's files into a folder.
func checkOut(tree string) error {
	clone, err := run("", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	if _, err := run(clone, "git", "archive", "--output", filepath.Join(tree, "files.tar"), Commit); err != nil {
		return err
	}
	_, err = run(tree, "tar", "-xf", "files.tar")
	return err
}

func run(dir, name string, args ...string) (output string, err error) {
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GOWORK=") // the tree's own go.work, whatever the caller has set
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
