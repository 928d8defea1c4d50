// Package alloc keeps the counters of one process. It knows nothing of GORM.
//
// A row is a line of the sequence table: a sequence's own, or one derived from it
// for a scope or a period. A claim raises a row, and so wins a block of numbers.
// A counter is what this process has of one row: the blocks that it has yet to hand
// out (package counter), the row as last seen (package claim), and its statistics.
// Counters are made on first use, and idle derived ones are forgotten again.
//
// Numbers leave in two ways. Cached numbers come from the counter's blocks, which
// are claimed on the claim pool, apart from any transaction of the app: see
// [Allocator.Next] and [Allocator.Take]. Gapless numbers, and all numbers that fill
// records on an engine that caches nothing, are claimed in the app's transaction,
// and the counter only keeps their statistics: see [Allocator.TakeIn].
//
// A [Use] is what a tag or a call says about a sequence, such as that it must not
// wrap. Uses add up to the rules by which a row is claimed, and last until Close.
// A [Draw] is the numbers that one statement takes from one row.
package alloc
