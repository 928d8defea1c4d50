// Package store reads and writes the sequence table. It knows no GORM. Package seqrow says
// what a row is, package claim how far a claim goes, package runner on which connection a
// statement runs, and package dialect what differs between engines.
//
// There are two ways to claim:
//
//   - [Table.Claim], in cached.go, runs on the claim pool, the library's own
//     connections, and commits at once. It locks nothing ahead: its one statement is
//     guarded by what the process last saw of the row, and if the guard fails it reads
//     the row again. [Table.ClaimTogether] does the same for a batch over many rows.
//   - [Table.ClaimIn], in gapless*.go, runs in the app's transaction, which holds the
//     row until it ends, so that a rollback returns the numbers. Every call locks rows
//     in the byte order of their names.
//
// Other calls run on the claim pool, or on the app's connection if they are made through
// [Table.InTx]. An engine with one writer caches no numbers and has no pool of its own.
//
// Each step runs as a session, which is the table on one connection together with what the
// server said about it. If an error shows that the table may have changed, it is described again.
package store
