package mysqld

import (
	"path/filepath"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// BinaryEnv names the environment variable that holds the path of the server to run.
const BinaryEnv = "SEQPLUGIN_MYSQLD"

// Find returns the path of a server binary: the one in BinaryEnv, else one on
// PATH or in /usr/sbin, else one that scripts/install put in the cache.
func Find() (string, error) {
	return sandbox.Find(BinaryEnv, "mariadbd", "mysqld", "/usr/sbin/mariadbd", "/usr/sbin/mysqld",
		sandbox.Cached("mariadb/bin/mariadbd"), sandbox.Cached("mysql-8.4/bin/mysqld"))
}

// findInstallDB returns the script that initialises data for a MariaDB binary.
func findInstallDB(binary string) (string, error) {
	prefix := filepath.Dir(filepath.Dir(binary))
	return sandbox.Find("", filepath.Join(prefix, "bin/mariadb-install-db"), filepath.Join(prefix, "scripts/mariadb-install-db"))
}
