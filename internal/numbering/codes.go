package numbering

import (
	"slices"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
)

// admitCodes refuses, before any number is taken, the blanks whose codes could repeat.
// It does nothing for a field without an alphabet or scramble.
func (c *Call) admitCodes(fields []*model.Field, blanks []Number) error {
	for _, f := range fields {
		if f.Tag.Coding.IsPlain() || !slices.ContainsFunc(blanks, func(n Number) bool { return n.Field == f }) {
			continue
		}
		if err := reconcile.AdmitCodes(c.Target, f); err != nil {
			return err
		}
	}
	return nil
}
