package gapless

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

type stamp struct {
	ID     int64
	Branch string
	No     int64 `seq:"stamp,scope=Branch,gapless"`
}

func stampsOf(branches []string) []stamp {
	stamps := make([]stamp, len(branches))
	for i, branch := range branches {
		stamps[i].Branch = branch
	}
	return stamps
}

// onEachCollation runs test with several types of the name column on MySQL.
func onEachCollation(t *testing.T, test func(*testing.T, *apptest.App)) {
	for _, collation := range []string{"utf8mb4_general_ci", "utf8mb4_czech_ci", "utf8_unicode_ci", "latin1_swedish_ci", "ascii_bin"} {
		t.Run(collation, func(t *testing.T) {
			a := apptest.OnServer(t)
			a.SkipOnPostgres("its locks follow no index")
			a.Migrate(&stamp{})
			a.Exec("ALTER TABLE t_sequence MODIFY name varchar(100) COLLATE " + collation + " NOT NULL")
			test(t, a)
		})
	}
}

// isLocked asks without a wait, or on MySQL 5.7, which cannot, with a short one.
func isLocked(a *apptest.App, row string) bool {
	const lock = " value FROM t_sequence WHERE name = ? FOR UPDATE"
	var values []int64
	if a.DB.Raw("SELECT"+lock+" SKIP LOCKED", row).Scan(&values).Error == nil {
		return len(values) == 0
	}
	return a.DB.Raw("SELECT /*+ MAX_EXECUTION_TIME(200) */"+lock, row).Scan(&values).Error != nil
}

// Every release locks in this order, so no two of their calls can deadlock.
func TestBatchLocksInTheByteOrderOfItsRowsUnderAnyCollation(t *testing.T) {
	branches := []string{"1", "1-1", "10", "11", "1_1", "2", "ch", "ci", "d"}
	rowOf := func(branch string) string { return seqplugin.RowName("stamp", branch, "") }
	onEachCollation(t, func(t *testing.T, a *apptest.App) {
		a.Create(stampsOf(branches))
		for _, held := range []int{3, 6} {
			holder := apptest.LockRow(t, a.Server, rowOf(branches[held]))
			done := make(chan error, 1)
			go func() { done <- a.DB.Create(stampsOf(branches)).Error }()
			apptest.Eventually(t, "the batch holds the rows before the held one", func() bool {
				return isLocked(a, rowOf(branches[held-1]))
			})
			for i, branch := range branches {
				require.Equal(t, i <= held, isLocked(a, rowOf(branch)), branch)
			}
			require.NoError(t, holder.Rollback())
			require.NoError(t, <-done)
		}
	})
}

func TestBatchLocksNoOtherRowUnderAnyCollation(t *testing.T) {
	onEachCollation(t, func(t *testing.T, a *apptest.App) {
		var most []string
		for branch := 10; branch < 60; branch++ {
			most = append(most, fmt.Sprint(branch))
		}
		a.Create(stampsOf(append([]string{"1", "300", "7", "x", "xx0", "z"}, most...)))
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(stampsOf(append(most, "10", "20", "20", "x", "z"))).Error)
			return a.DB.Create(stampsOf([]string{"1", "300", "7", "100", "450", "99", "w", "xx0", "y", "zz"})).Error
		}))
		apptest.RequireAllOK(t, a.Audit(a.DB, &stamp{}))
	})
}

func TestBatchRaisesEachRowByItsOwnCount(t *testing.T) {
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) {
		models.WithDockets(a).Create(models.DocketsOf(1, 2, 2, 3, 3, 3, 4))
		a.Exec("INSERT INTO t_sequence (name, value) VALUES (?, ?)", models.DocketRow(5), int64(-1<<63))
		a.Create(models.DocketsOf(1, 1, 2, 3, 3, 4, 4, 4, 5, 6))
		for i, n := range []int64{3, 3, 5, 4, 1, 1} {
			models.RequireDockets(a, int64(i+1), n)
		}
	})
}
