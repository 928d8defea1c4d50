// Package cluster tests the library on three MariaDB Galera nodes on loopback.
// Its tests need the build tag cluster; `make test-cluster` runs them.
package cluster
