// Package dialect holds all that differs between database engines. No other
// package asks which engine it is on, or reads the text of a server's error.
//
// An engine is a [Dialect]: what every engine must do, and its [Traits], which are
// plain facts. What only some engines do is an optional interface each:
// those about the app's tables are in catalog.go, and the others in
// optional.go and atonce.go. Callers reach most of them through a function of this package,
// such as [CommitTogether], which also answers for an engine that has nothing to do.
//
// Statements run in one of two places. The claim pool is the library's own
// connections, where each statement commits by itself; cached numbers are claimed
// there. The app's transaction is where gapless numbers are claimed, so it must be
// left with the settings that it had. A claim is a statement that raises a row of the
// sequence table, and so reserves the numbers that it passes.
//
// Each engine has a file for each job:
//
//	ENGINE.go               traits, syntax and errors
//	ENGINE_catalog.go       questions about tables and the server
//	ENGINE_claims.go        the claim pool and its statements
//	ENGINE_transactions.go  locks and claims in the app's transaction
//
// A long question to the catalog has a file of its own, such as postgres_relatives.go.
// The MySQL dialect also serves MariaDB and Vitess, whose checks are in vitess.go.
package dialect
