// Package vitess tests the library on a real Vitess, with plain keyspaces and a
// sharded one. Its tests need the build tag cluster; `make test-vitess` runs
// them, and builds Vitess from the module in tools.
package vitess
