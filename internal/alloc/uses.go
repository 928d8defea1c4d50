package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Use is what a tag or a call says about a sequence.
type Use struct {
	Label     string // Model.Field, for errors
	Sequence  string
	Derived   bool // it counts in the derived rows, and not in the sequence's own
	Gapless   bool
	NoWrap    bool
	TimeFloor bool // each claim first lifts the row to the clock; it implies NoWrap
	MakesRow  bool // Create makes the row when a claim finds it missing
	Limits    seqrow.Limits
	// Limit, if set, returns the largest number that fits, given the row's code.
	Limit func(code string) int64
}

func (u Use) neverWraps() bool { return u.NoWrap || u.TimeFloor }

// Declare adds all the uses, or none if one contradicts another or those made so far.
func (a *Allocator) Declare(all ...Use) error {
	for _, use := range all {
		if err := a.check(use); err != nil {
			return fault.Tag(use.Label, err)
		}
	}
	if err := a.uses.add(all, a.hasClaimedFrom); err != nil {
		return err
	}
	for _, use := range all {
		c := a.counters.existing(use.Sequence)
		if c != nil && use.neverWraps() && !use.Derived {
			c.drop(func(o *counter.Origin) bool { return o.Repeat }) // Records may hold these from before a wrap.
		}
	}
	return nil
}

// check refuses a use that is wrong whatever the others are.
func (a *Allocator) check(use Use) error {
	if err := seqrow.CheckName(use.Sequence); err != nil {
		return err
	}
	if a.config.JavaInterop && use.Gapless && !use.Derived {
		return errors.New("WithJavaInterop skips numbers, which gapless forbids; add reset or scope, or drop the option once Java has stopped")
	}
	if a.config.JavaInterop && use.TimeFloor && !use.Derived {
		return fmt.Errorf("under WithJavaInterop sequence %q is Java's too, which knows no time floor; "+
			"drop the floor, or the option once Java has stopped", use.Sequence)
	}
	return nil
}

func (a *Allocator) hasClaimedFrom(f family) bool {
	return slices.ContainsFunc(a.counters.all(), func(c *rowCounter) bool { return familyOf(c.id) == f && c.stats().Claims > 0 })
}

// MayWrap reports whether a row's uses let it start again after its max. A claim also asks [seqrow.Limits.IsEnd].
func (a *Allocator) MayWrap(id seqrow.ID) bool { return a.termsOf(id).Wrap }

// HasTimeFloor reports whether each claim lifts the row to the clock.
func (a *Allocator) HasTimeFloor(id seqrow.ID) bool { return a.uses.of(id).timeFloor }

// termsOf returns how the row is claimed, as its uses add up.
func (a *Allocator) termsOf(id seqrow.ID) store.Terms {
	r := a.uses.of(id)
	return store.Terms{Wrap: !a.config.NoCycle && id.Base == "" && !r.noWrap, TimeFloor: r.timeFloor, Limits: r.limits}
}

// family is either a sequence's own row or all the rows derived from it.
type family struct {
	sequence string
	derived  bool
}

func familyOf(id seqrow.ID) family { return family{id.Sequence(), id.Base != ""} }

// rules is what all the uses of a family ask for together.
type rules struct {
	gapless, noWrap, timeFloor, makesRow bool
	fields                               []Use // those with a Limit
	limits                               seqrow.Limits
}

func (r rules) with(use Use) rules {
	r.gapless = use.Gapless
	r.noWrap = r.noWrap || use.neverWraps()
	r.timeFloor = r.timeFloor || use.TimeFloor
	r.makesRow = r.makesRow || use.MakesRow
	if use.Limit == nil {
		return r
	}
	if len(r.fields) == 0 {
		r.limits = use.Limits
	}
	r.fields = append(slices.Clip(r.fields), use)
	r.limits.Cycle = r.limits.Cycle && use.Limits.Cycle
	r.limits.Integer = cmp.Or(min(r.limits.Integer, use.Limits.Integer), r.limits.Integer, use.Limits.Integer)
	r.limits.Width = min(r.limits.Width, use.Limits.Width)
	return r
}

// checkTimeFloor refuses a sequence that has both a time floor and a gapless or narrow field.
// Whichever of the two comes second is refused, since one claim moves the row for good.
func (r rules) checkTimeFloor(use Use) error {
	sum := r.with(use)
	if !sum.timeFloor {
		return nil
	}
	if r.gapless || use.Gapless {
		return fmt.Errorf("sequence %q has both a time floor, which skips numbers, and a gapless use; give each its own sequence", use.Sequence)
	}
	limit, label := sum.tightest("")
	if limit < store.TimeFloorMax {
		return fmt.Errorf("sequence %q has a time floor, which needs numbers up to %d (16 digits), but %s holds at most %d; "+
			"widen that field, its format and its column, or drop the floor", use.Sequence, store.TimeFloorMax, label, limit)
	}
	return nil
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

type uses struct {
	mu       sync.RWMutex
	byFamily map[family]rules
}

func (u *uses) of(id seqrow.ID) rules {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.byFamily[familyOf(id)]
}

// add refuses a row that is both gapless and cached, since a cached claim would
// wait for the lock that its own transaction holds.
func (u *uses) add(all []Use, hasClaimedFrom func(family) bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	changed := map[family]rules{}
	for _, use := range all {
		f := family{use.Sequence, use.Derived}
		r, known := changed[f]
		if !known {
			r, known = u.byFamily[f]
		}
		if err := r.checkTimeFloor(use); err != nil {
			return fault.Tag(use.Label, err)
		}
		mixed := r.gapless != use.Gapless
		if mixed && (known || hasClaimedFrom(f)) { // Next declares no use, so its claims count too.
			cause := fmt.Errorf("sequence %q is used both gapless and cached; give the gapless use a sequence of its own", use.Sequence)
			return fault.Tag(use.Label, cause)
		}
		changed[f] = r.with(use)
	}
	if u.byFamily == nil {
		u.byFamily = map[family]rules{}
	}
	maps.Copy(u.byFamily, changed)
	return nil
}
