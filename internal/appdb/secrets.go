package appdb

import (
	"sync"

	"github.com/seqplugin/seqplugin/internal/model"
)

// Secrets remembers the sequences whose committed fingerprint is that of the plugin's
// secret. It is safe for concurrent use.
type Secrets struct {
	matching sync.Map // by sequence, the tag.Scheme in its fingerprint
}

// Match reports whether the field is known to match its sequence's fingerprint.
func (s *Secrets) Match(f *model.Field) bool {
	scheme, known := s.matching.Load(f.Sequence)
	return known && scheme == f.Tag.Scheme()
}

// NoteMatch notes a matching fingerprint that is committed.
func (s *Secrets) NoteMatch(f *model.Field) { s.matching.Store(f.Sequence, f.Tag.Scheme()) }
