package reconcile

import (
	"fmt"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// binding returns the tie between the sequence and the secret. Its Field is nil unless the sequence is scrambled.
func (s *survey) binding() Binding {
	scrambled := s.firstField(func(f *model.Field) bool { return f.Tag.Coding.Scramble })
	return Binding{App: s.app, Table: s.table, Field: scrambled}
}

// checkSecret refuses strings that are not all scrambled in the way that the sequence is.
// With mayRestore, a sequence may have given numbers and lack its fingerprint.
func (s *survey) checkSecret(mayRestore bool) error {
	b := s.binding()
	if b.Field == nil {
		if plain := s.firstField(func(f *model.Field) bool { return f.Tag.Text }); plain != nil && !s.inAudit {
			return RequireUnscrambled(s.context(), s.table, plain)
		}
		return nil
	}
	differs := func(f *model.Field) bool {
		return f.Tag.Text && (!f.Tag.Coding.Scramble || f.Tag.Scheme() != b.Field.Tag.Scheme())
	}
	if other := s.firstField(differs); other != nil {
		return fault.Tag(other.Label, fmt.Errorf("it shares its sequence with %s, but differs from it in "+
			"scramble, alphabet, scope, reset or fiscal; give each its own", b.Field.Label))
	}
	check := b.Check
	if mayRestore {
		check = b.IsBound
	}
	bound, err := check(s.context())
	s.unbound = !bound
	return err
}

// bindSecret stores the fingerprint of a scrambled sequence that has none.
func (s *survey) bindSecret() error {
	if !s.unbound {
		return nil
	}
	return s.binding().Bind(s.context())
}

// refuseForeignCodes refuses a stored code that the counter in row is unlikely to have printed.
//
// A string from elsewhere reads as a random number, far ahead of its counter. Only Sync follows
// codes that are ahead at all, and only by a distance that lost claims or an import could explain.
func (s *survey) refuseForeignCodes(found *finding, row seqrow.Row) error {
	const partsOfTheRange, numbersPerRecord = 10, 100
	allowed := max(row.Span()/partsOfTheRange, found.count*numbersPerRecord)
	if s.inSetup || s.unbound && row.Value > row.Floor() {
		allowed = 0
	}
	if !found.field.Tag.Coding.Scramble || found.highest-max(row.Value, row.Floor()) <= allowed {
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, found.id.Name, "stands at %d, but %s holds %.300q, which reads as %d with this secret; "+
		"if it printed that, check the secret and call Sync, after Advance if it is far behind; if not, %s, "+
		"or leave such strings out of Sync with db.Where",
		row.Value, found.field.Label, found.highestText, found.highest, UseAnotherSequence)
}
