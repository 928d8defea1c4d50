package seqplugin

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/gormfill"
	"github.com/seqplugin/seqplugin/internal/store"
)

// uses remembers what tags have said about each sequence.
type uses struct {
	mu       sync.RWMutex
	byFamily map[family]rules
}

// family is either a sequence's own row or all the rows derived from it.
type family struct {
	sequence string
	derived  bool
}

func familyOf(id store.ID) family { return family{id.Sequence(), id.Base != ""} }

// rules is the sum of a family's uses.
type rules struct {
	gapless, noWrap, makesRow bool
	fields                    []gormfill.Use
}

func (u *uses) of(id store.ID) rules {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.byFamily[familyOf(id)]
}

// tightest returns the largest number that every field can hold, and the field that sets it.
func (r rules) tightest(code string) (limit int64, label string) {
	limit = math.MaxInt64
	for _, field := range r.fields {
		if most := field.Limit(code); most < limit {
			limit, label = most, field.Label
		}
	}
	return limit, label
}

// add refuses a row that is both gapless and cached, since a cached claim would
// wait for the lock that its own transaction holds.
func (u *uses) add(all []gormfill.Use, hasClaimed func(family) bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	changed := map[family]rules{}
	for _, use := range all {
		f := family{use.Sequence, use.Derived}
		r, known := changed[f]
		if !known {
			r, known = u.byFamily[f]
		}
		if known && r.gapless != use.Gapless || !known && use.Gapless && hasClaimed(f) {
			return fault.Tag(use.Label, fmt.Errorf("sequence %q is used both gapless and cached; give the gapless use a sequence of its own", use.Sequence))
		}
		r.gapless, r.noWrap, r.makesRow = use.Gapless, r.noWrap || use.NoWrap, r.makesRow || use.MakesRow
		if use.Limit != nil {
			r.fields = append(slices.Clip(r.fields), use)
		}
		changed[f] = r
	}
	if u.byFamily == nil {
		u.byFamily = map[family]rules{}
	}
	for f, r := range changed {
		u.byFamily[f] = r
	}
	return nil
}

func (a *Allocator) declare(all []gormfill.Use) error {
	for _, use := range all {
		if err := store.CheckName(use.Sequence); err != nil {
			return fault.Tag(use.Label, err)
		}
		if a.config.javaInterop && use.Gapless && !use.Derived {
			return fault.Tag(use.Label, errors.New("WithJavaInterop skips numbers, which gapless forbids; add reset or scope, or drop the option once Java has stopped"))
		}
	}
	err := a.uses.add(all, func(f family) bool {
		return slices.ContainsFunc(a.counters.all(), func(c *rowCounter) bool { return familyOf(c.cursor.ID) == f && c.hasClaimed() })
	})
	for _, use := range all {
		if c := a.counters.existing(use.Sequence); err == nil && c != nil && use.NoWrap && !use.Derived {
			c.drop(func(o *counter.Origin) bool { return o.Repeat }) // what an earlier wrap brought
		}
	}
	return err
}

func (a *Allocator) mayWrap(id store.ID) bool {
	return !a.config.noCycle && id.Base == "" && !a.uses.of(id).noWrap
}
