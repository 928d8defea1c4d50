package upsert

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// These batches have records that share one unique key and differ in another, which only MySQL lets an update hit.

type Enrolment struct {
	ID    int64
	No    int64 `seq:"enrolment,gapless"`
	Email string
	Phone string
}

func enrolmentApp(t *testing.T) *apptest.App {
	a := apptest.OnServer(t)
	a.SkipOnPostgres("an update hits only its conflict target")
	a.Exec("CREATE TABLE enrolments (id BIGINT PRIMARY KEY AUTO_INCREMENT, no BIGINT, " +
		"email VARCHAR(16), phone VARCHAR(16), UNIQUE (email), UNIQUE (phone))")
	return a.Define(seqplugin.Sequence{Name: "enrolment"})
}

func updating(columns ...string) clause.OnConflict {
	return clause.OnConflict{DoUpdates: clause.AssignmentColumns(columns)}
}

func TestRecordsThatShareAKeyAndUpdateItOrTheNumberNeedSeparateCalls(t *testing.T) {
	for name, c := range map[string]struct {
		before string
		update string
		batch  []Enrolment
		want   []int64
	}{
		"it filled a blank": {
			"INSERT INTO enrolments (email, phone) VALUES ('old', '1')", "no",
			[]Enrolment{{Email: "a", Phone: "1"}, {Email: "a", Phone: "2"}}, []int64{1, 2},
		},
		"its row was renamed": {
			"DELETE FROM enrolments", "email",
			[]Enrolment{{Email: "a", Phone: "1"}, {Email: "b", Phone: "1"}, {Email: "a", Phone: "2"}}, []int64{1, 1, 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := enrolmentApp(t)
			a.Exec(c.before)
			require.ErrorContains(t, a.DB.Clauses(updating(c.update)).Create(c.batch).Error, "separate calls")
			for i, e := range c.batch {
				require.NoError(t, a.DB.Clauses(updating(c.update)).Create(&e).Error)
				require.Equal(t, c.want[i], e.No)
				require.NoError(t, a.DB.Take(&Enrolment{}, "id = ? AND no = ? AND phone = ?", e.ID, e.No, e.Phone).Error)
			}
			require.EqualValues(t, 2, a.Row("enrolment").Value)
		})
	}
}

func TestBatchThatRenamesAnotherRowToANewRecordsKeyIsRefused(t *testing.T) {
	a := enrolmentApp(t)
	a.Create(&Enrolment{Email: "old", Phone: "2"})
	batch := []Enrolment{{Email: "a", Phone: "1"}, {Email: "b", Phone: "1"}, {Email: "a", Phone: "2"}}
	require.ErrorContains(t, a.DB.Clauses(updating("email")).Create(batch).Error, "separate calls")
	require.EqualValues(t, 1, a.Count(&Enrolment{}))
	require.EqualValues(t, 1, a.Row("enrolment").Value)

	for _, e := range batch {
		require.NoError(t, a.DB.Clauses(updating("email")).Create(&e).Error)
	}
	require.EqualValues(t, 2, a.Row("enrolment").Value)
}

func TestRecordWhoseHitWasRenamedIsNotTakenForAnotherWithItsNumber(t *testing.T) {
	a := apptest.OnServer(t)
	a.SkipOnPostgres("an update hits only its conflict target")
	a.Exec("CREATE TABLE memberships (id BIGINT PRIMARY KEY AUTO_INCREMENT, club VARCHAR(8), no BIGINT, visits BIGINT, " +
		"email VARCHAR(8), phone VARCHAR(8), UNIQUE (phone), UNIQUE (email))")
	a.Define(seqplugin.Sequence{Name: "membership"})
	member := func(club, email, phone string) Membership {
		return Membership{Club: club, Email: &email, Phone: &phone}
	}
	a.Create([]Membership{member("x", "a", "1"), member("x", "b", "2")})

	// The first hits x/2 by its phone, which the second changes. By its email it is then found as x/1.
	batch := []Membership{member("y", "a", "2"), member("x", "b", "3")}
	require.NoError(t, a.DB.Clauses(updating("phone")).Create(batch).Error)
	require.EqualValues(t, 2, a.Count(&Membership{}))
	require.Zero(t, a.Row("membership:s=y").Value)
}
