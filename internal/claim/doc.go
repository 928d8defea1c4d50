// Package claim decides how far a claim goes, or that it wraps or is refused. It is
// arithmetic on a row, and has no SQL: package store sends what it plans.
//
// To claim is to raise a row's value, and a [Block] is the numbers that a claim passed.
// [Rule.Plan] is the claim rule, which every kind of claim follows. It returns a [Move]:
// the next statement, and the values of the row for which that statement is safe. So a
// move may be planned on an old copy of the row, which a [Cursor] keeps between claims.
// For a row that is locked, [Rule.Exactly] plans all the moves at once.
package claim
