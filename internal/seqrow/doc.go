// Package seqrow describes a row of the sequence table: its name and its settings. It has no SQL.
//
// A row is a counter, and its value is the highest number that is reserved. A sequence
// has its own row, and a derived row for each scope and period, which is created from
// the own row's settings at first use. Together they are the sequence's family.
//
// A row's floor is its value before it has given a number, and its top is the last
// number that it can give. A pass is one run through the numbers between them.
//
// [Derive] names a derived row, and [IDOf] and [Parts] read such a name. Names are
// stored, so their form never changes.
package seqrow
