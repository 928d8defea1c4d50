// Package failover tests the library on a primary and a replica behind one
// address, for MySQL and for PostgreSQL. The primary is killed under load, and
// the replica takes its place. The tests need the build tag cluster;
// `make test-failover` runs them.
package failover
