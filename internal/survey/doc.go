// Package survey reads the numbers that the app's records hold, and starts, moves
// or checks the counters by them.
//
// A survey is about one sequence. Its columns are the tagged fields that the
// sequence feeds, each in one table of one database. Reading them gives a finding
// for each counter: how many records it has numbered, and the highest number. A
// plain integer is read with one MAX. Any other column is scanned record by record,
// through GORM, since only the model can tell which counter a record belongs to.
//
// The calls differ in what they do with the findings:
//
//   - [Setup] creates the rows that are missing, and warns about those that exist.
//   - [Sync] also moves each counter up to its highest stored number.
//   - [Audit] changes nothing, and reports gaps and repeats.
//   - [EnsureRow] creates the row of a pertable field at its first use.
//
// Whichever of them finds a sequence without a row starts it in the same way, which
// start.go holds: planStart reads what is still unread and chooses the row's
// settings, and createRows stores them. Every refusal comes before the first write.
//
// A row starts only from a read that is known to be whole. A catalog's silence is not
// an empty table, and what row-level security or a query callback shows is not the
// table. Only the caller of Sync or Audit may choose a part of the records, by a
// condition or a tenant's transaction. Such a survey is partial: it says nothing about
// the counters that it does not meet, and does not read their rows. Nor does a row
// start beside a rival, which is another counter of the same records.
//
// codes.go holds what these calls do about scrambled sequences, with package secret.
package survey
