package model

import (
	"fmt"
	"sync"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// rowSettings remembers what tags say about the rows of their sequences. Were two to
// disagree, the row would depend on which model came first.
type rowSettings struct {
	first sync.Map // rowOption -> statedValue
}

type rowOption struct{ sequence, option string }

type statedValue struct {
	value int64
	label string // of the field that said so
}

// add refuses a field that contradicts an earlier one. A tag that says nothing agrees with any.
func (s *rowSettings) add(fields []*Field) error {
	for _, f := range fields {
		if err := s.state(f, "start", f.Tag.Start); err != nil {
			return err
		}
		if err := s.state(f, "step", f.Tag.Step); err != nil {
			return err
		}
	}
	return nil
}

func (s *rowSettings) state(f *Field, option string, value int64) error {
	if value == 0 {
		return nil
	}
	stored, _ := s.first.LoadOrStore(rowOption{f.Sequence, option}, statedValue{value, f.Label})
	first := stored.(statedValue)
	if first.value == value {
		return nil
	}
	return fault.Tag(f.Label, fmt.Errorf("it says %s=%d, but %s says %[1]s=%[4]d for the same sequence %q; make them agree",
		option, value, first.label, first.value, f.Sequence))
}
