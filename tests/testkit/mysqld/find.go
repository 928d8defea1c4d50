package mysqld

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BinaryEnv names the environment variable that holds the path of the server to run.
const BinaryEnv = "SEQPLUGIN_MYSQLD"

// ErrNotInstalled is returned by Find when the machine has no server binary.
var ErrNotInstalled = errors.New("no mysqld or mariadbd is installed")

// Find returns the path of a server binary: the one in BinaryEnv, else one on
// PATH or in /usr/sbin, else one that scripts/install put in the cache.
func Find() (string, error) {
	if chosen := os.Getenv(BinaryEnv); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("%s: %w", BinaryEnv, err)
		}
		return path, nil
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	path, ok := firstExecutable(
		"mariadbd", "mysqld", "/usr/sbin/mariadbd", "/usr/sbin/mysqld",
		filepath.Join(cache, "seqplugin/mariadb/bin/mariadbd"),
		filepath.Join(cache, "seqplugin/mysql-8.4/bin/mysqld"),
	)
	if !ok {
		return "", ErrNotInstalled
	}
	return path, nil
}

// findInstallDB returns the script that initialises data for a MariaDB binary.
func findInstallDB(binary string) (string, error) {
	prefix := filepath.Dir(filepath.Dir(binary))
	path, ok := firstExecutable(
		filepath.Join(prefix, "bin/mariadb-install-db"),
		filepath.Join(prefix, "scripts/mariadb-install-db"),
	)
	if !ok {
		return "", fmt.Errorf("no mariadb-install-db under %s", prefix)
	}
	return path, nil
}

func firstExecutable(candidates ...string) (string, bool) {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}
