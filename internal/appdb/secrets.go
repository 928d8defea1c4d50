package appdb

import (
	"sync"

	"github.com/seqplugin/seqplugin/internal/model"
)

// Secrets remembers the sequences whose stored fingerprint is that of the plugin's
// secret. It is safe for concurrent use.
type Secrets struct {
	matching    sync.Map // by sequence, the tag.Scheme in its fingerprint
	uncommitted sync.Map // by sequence
}

// Match reports whether the field is known to match its sequence's fingerprint for good.
func (s *Secrets) Match(f *model.Field) bool {
	scheme, known := s.matching.Load(f.Sequence)
	return known && scheme == f.Tag.Scheme()
}

// MatchAny reports whether Match holds for any field of the sequence.
func (s *Secrets) MatchAny(sequence string) bool {
	_, known := s.matching.Load(sequence)
	return known
}

// NoteMatch notes a matching fingerprint that is committed.
func (s *Secrets) NoteMatch(f *model.Field) { s.matching.Store(f.Sequence, f.Tag.Scheme()) }

// NoteUncommitted comes before a fingerprint is stored in a transaction of the app's.
func (s *Secrets) NoteUncommitted(sequence string) { s.uncommitted.Store(sequence, true) }

// MayBeUncommitted reports whether a fingerprint that the app's connection sees could yet be rolled back.
func (s *Secrets) MayBeUncommitted(sequence string) bool {
	_, noted := s.uncommitted.Load(sequence)
	return noted
}
