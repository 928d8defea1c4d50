package appdb

import (
	"sync"

	"github.com/seqplugin/seqplugin/internal/tag"
)

// Secrets remembers the sequences whose stored fingerprint is that of the plugin's
// secret. It is safe for concurrent use.
type Secrets struct {
	matching    sync.Map // by sequence, the tag.Scheme in its fingerprint
	uncommitted sync.Map // by sequence
}

// Matched returns the scheme with which the sequence's fingerprint is known to match for good, or 0.
func (s *Secrets) Matched(sequence string) tag.Scheme {
	value, _ := s.matching.Load(sequence)
	scheme, _ := value.(tag.Scheme)
	return scheme
}

// NoteMatch notes a matching fingerprint that is committed.
func (s *Secrets) NoteMatch(sequence string, scheme tag.Scheme) { s.matching.Store(sequence, scheme) }

// NoteUncommitted comes before a fingerprint is stored in a transaction of the app's.
func (s *Secrets) NoteUncommitted(sequence string) { s.uncommitted.Store(sequence, true) }

// MayBeUncommitted reports whether a fingerprint that the app's connection sees could yet be rolled back.
func (s *Secrets) MayBeUncommitted(sequence string) bool {
	_, noted := s.uncommitted.Load(sequence)
	return noted
}
