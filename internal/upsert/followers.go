package upsert

import (
	"slices"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
)

// A follower prints the number of its source. So a hit writes a follower that the plugin
// has filled only along with the source, whether or not the caller's update lists the follower.

// withFollowers returns n, and the numbers that its followers got in the same record.
func (u *Upsert) withFollowers(n *numbering.Number) []*numbering.Number {
	return slices.DeleteFunc(slices.Clone(u.proposal.generated[n.Record]), func(other *numbering.Number) bool {
		return other.Field.Counted() != n.Field
	})
}

// needsNumber is the condition under which a hit may write a value that the caller did not set.
// A follower that a user has typed over is replaced only if its source changes to another number.
func (u *Upsert) needsNumber(f *model.Field) clause.Expression {
	blank := isBlank(f, u.stored(f.Column.DBName))
	if f.Source == nil {
		return blank
	}
	source := f.Source.Column.DBName
	if !slices.Contains(u.plan.copies, source) {
		return expr("1 = 0")
	}
	writesSource, sourceIsBlank := expr("1 = 1"), isBlank(f.Source, u.stored(source))
	if _, leftBlank := u.leftBlankIn(source); len(leftBlank) > 0 {
		writesSource = joined(" OR ", append([]any{sourceIsBlank}, u.setByCaller(f.Source, leftBlank)...))
	}
	return expr("? AND (? OR NOT (?) AND ? <> ?)", writesSource, blank, sourceIsBlank, u.stored(source), u.proposed(source))
}

// withFollowersFirst adds the assignments of followers that updates lacks. It puts all followers in front,
// since on MySQL an assignment sees the results of earlier ones. It returns where movable is then.
func (u *Upsert) withFollowersFirst(updates clause.Set, movable int) (clause.Set, int) {
	var first clause.Set
	var moved string
	if movable >= 0 {
		moved = updates[movable].Column.Name
	}
	for _, f := range u.model.Fields {
		name := f.Column.DBName
		if f.Source == nil || !slices.Contains(u.plan.copies, f.Source.Column.DBName) || !u.proposal.sends(name) {
			continue
		}
		if moved == f.Source.Column.DBName {
			moved = ""
		}
		if at := indexOf(updates, name); at >= 0 {
			first, updates = append(first, updates[at]), slices.Delete(updates, at, at+1)
			continue
		}
		value := expr("CASE WHEN ? THEN ? ELSE ? END", u.needsNumber(f), u.proposed(name), u.stored(name))
		first = append(first, clause.Assignment{Column: clause.Column{Name: name}, Value: value})
	}
	updates = append(first, updates...)
	return updates, indexOf(updates, moved)
}

func indexOf(updates clause.Set, column string) int {
	return slices.IndexFunc(updates, func(a clause.Assignment) bool { return a.Column.Name == column })
}
