// Package secret keeps a sequence of codes from printing a code twice.
//
// A scrambled sequence would repeat its codes under another secret, or with other options.
// So a [Binding] ties it to both, by a fingerprint in a row of the sequence table.
//
// A call that moves a counter first calls [Admit], and one that only reads or foretells a code
// calls [Check]. Both send nothing once they have passed. Setup and Sync, which may start a
// sequence over stored strings, use a Binding and a [LookAlikeSearch] themselves.
package secret
