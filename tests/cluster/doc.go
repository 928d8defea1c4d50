// Package cluster tests the library on clusters in which every node takes
// writes: MariaDB Galera and MySQL Group Replication, with three nodes on
// loopback. Its tests need the build tag cluster; `make test-cluster` runs them.
package cluster
