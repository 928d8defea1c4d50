// Package store reads and writes the sequence table, and names its rows. It knows
// no GORM, and leaves what differs between engines to a dialect.
//
// A row is a counter: its value is the highest number that is reserved. A sequence
// has its own row, and a derived row for each scope and period, which is created
// from the own row's settings at first use. A row's floor is its value before it has
// given a number, and its top is the last number that it can give. To claim is to
// raise the value, and a [Block] is the numbers that a claim passed. The claim rule,
// in rule.go, is the one place that decides how far a claim goes, or that it wraps
// or is refused.
//
// There are two ways to claim:
//
//   - [Table.Claim], in cached.go, runs on the claim pool, the library's own
//     connections, and commits at once. It locks nothing ahead: its one statement is
//     guarded by what the process last saw of the row, and if the guard fails it reads
//     the row again. For a batch over many rows, [Table.ClaimTogether] locks them briefly.
//   - [Table.ClaimIn], in gapless*.go, runs in the app's transaction, which holds the
//     row until it ends, so that a rollback returns the numbers. Every call locks rows
//     in the byte order of their names.
//
// Other calls run on the claim pool, or on the app's connection if they are made through
// [Table.Via]. An engine with one writer caches no numbers and has no pool of its own.
//
// Each step runs as a session, which is the table on one connection together with
// what the server said about it. A session has a time limit, and its error names the
// row and the remedy. On the claim pool it is tried again after a lock conflict or a
// lost connection. In the app's transaction it never is.
package store
