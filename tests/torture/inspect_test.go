//go:build torture

package torture

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// watchWaits shows the checker what waits on the server for a row, until ctx ends.
func (r *run) watchWaits(ctx context.Context, db *gorm.DB) {
	// MySQL refreshes its list only after 100 ms without a reader.
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		var waits []Wait
		asked := time.Now()
		if db.Raw(r.engine.waits).Scan(&waits).Error == nil { // the server may be down
			r.checker.Waits(asked, time.Now(), waits)
		}
	}
}

// openTransactions gives those of the workers as long to end as a wait may take.
func (r *run) openTransactions() (open int64) {
	for deadline := time.Now().Add(waitLimit); ; {
		time.Sleep(200 * time.Millisecond)
		if open = r.db.Int(r.engine.transactions); open == 0 || time.Now().After(deadline) {
			return open
		}
	}
}

// storedAs returns the stored records that have the Ref of a reported one.
func (r *run) storedAs(reported []Record) iter.Seq[Record] {
	refs := map[string][]string{}
	for _, record := range reported {
		refs[record.Table] = append(refs[record.Table], record.Ref)
	}
	var stored []Record
	for table := range refs {
		for chunk := range slices.Chunk(refs[table], 5000) {
			stored = slices.AppendSeq(stored, r.stored(r.admin.Where("ref IN ?", chunk), table))
		}
	}
	return slices.Values(stored)
}

// stored streams the records of the tables that meet db's conditions, sorted by Ref.
func (r *run) stored(db *gorm.DB, tables ...string) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, table := range tables {
			rows, err := db.Table(table).Select("id, ref, " + tenantAndNumber[table]).Order("ref").Rows()
			require.NoError(r.t, err)
			for rows.Next() {
				var k Keyed
				var tenant, number int64
				require.NoError(r.t, rows.Scan(&k.ID, &k.Ref, &tenant, &number))
				if !yield(recordOf(table, k, tenant, number)) {
					require.NoError(r.t, rows.Close())
					return
				}
			}
			require.NoError(r.t, rows.Err())
		}
	}
}

// checkTables shows the checker all that the server holds at the end.
func (r *run) checkTables() {
	var rows []seqplugin.Sequence
	require.NoError(r.t, r.admin.Find(&rows).Error)
	gapless := map[string]int64{}
	for _, row := range rows {
		switch {
		case row.Name == floored, strings.HasPrefix(row.Name, pallets+":"):
			r.checker.Row(row.Name, Row{Min: r.firstTick, Value: row.Value})
		case slices.Contains(unfloored, row.Name):
			r.checker.Row(row.Name, Row{Min: row.Min, Value: row.Value})
		default:
			gapless[row.Name] = row.Value
		}
	}
	r.checker.Settle(r.storedAs)
	r.checker.Tables(r.stored(r.admin, tables...), gapless)
}
