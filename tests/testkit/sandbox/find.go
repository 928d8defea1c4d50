package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNotInstalled is returned by Find when the machine lacks a program.
var ErrNotInstalled = errors.New("not installed")

// Find returns the program that the environment variable names, else the first
// of the candidates that exists. Each is a path, or a name on PATH.
func Find(env string, candidates ...string) (string, error) {
	if chosen := os.Getenv(env); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("%s: %w", env, err)
		}
		return path, nil
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w", filepath.Base(candidates[0]), ErrNotInstalled)
}

// Cached returns the path of a file in the folder that scripts/install fills.
func Cached(file string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), "seqplugin", file)
}
