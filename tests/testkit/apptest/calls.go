package apptest

import (
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// Migrate creates the models' tables, and their sequences with Setup.
func (a *App) Migrate(models ...any) *App {
	a.T.Helper()
	require.NoError(a.T, a.DB.AutoMigrate(models...))
	require.NoError(a.T, a.Seq.Setup(a.T.Context(), models...))
	return a
}

// Define creates the sequence table and these rows. Call it before migrate.
func (a *App) Define(seqs ...seqplugin.Sequence) *App {
	a.T.Helper()
	require.NoError(a.T, a.Seq.Setup(a.T.Context()))
	require.NoError(a.T, a.Seq.Define(a.T.Context(), seqs...))
	return a
}

// Create inserts value, and fails the test on error.
func (a *App) Create(value any) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Create(value).Error)
}

// Exec runs a statement through GORM. On Vitess it skips the test if the statement is beyond that server.
func (a *App) Exec(query string, args ...any) {
	a.T.Helper()
	if a.Server != nil {
		a.Server.SkipIfUnsupported(a.T, query)
	}
	require.NoError(a.T, a.DB.Exec(query, args...).Error)
}

// Count returns the number of a model's records.
func (a *App) Count(model any) (n int64) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Model(model).Count(&n).Error)
	return n
}

// Row returns a row of the standard sequence table.
func (a *App) Row(name string) (row seqplugin.Sequence) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Take(&row, "name = ?", name).Error)
	return row
}

// Next takes a number.
func (a *App) Next(name string) int64 {
	a.T.Helper()
	n, err := a.Seq.Next(a.T.Context(), name)
	require.NoError(a.T, err)
	return n
}

// NextErr returns the error of taking a number.
func (a *App) NextErr(name string) error {
	_, err := a.Seq.Next(a.T.Context(), name)
	return err
}

// NextString takes a number in the standard format.
func (a *App) NextString(name string) string {
	a.T.Helper()
	text, err := a.Seq.NextString(a.T.Context(), name)
	require.NoError(a.T, err)
	return text
}

// NextN takes n numbers.
func (a *App) NextN(name string, n int) []int64 {
	a.T.Helper()
	numbers, err := a.Seq.NextN(a.T.Context(), name, n)
	require.NoError(a.T, err)
	return numbers
}

// Stats returns the statistics of one sequence, which are zero before its first use.
func (a *App) Stats(name string) seqplugin.Stats {
	for _, s := range a.Seq.Stats() {
		if s.Name == name {
			return s
		}
	}
	return seqplugin.Stats{}
}

// Holding migrates and stores each slice of records behind the plugin's back.
func (a *App) Holding(slices ...any) *App {
	a.T.Helper()
	db := a.WithoutPlugin()
	for _, records := range slices {
		require.NoError(a.T, db.AutoMigrate(records))
		require.NoError(a.T, db.CreateInBatches(records, 500).Error)
	}
	return a
}

// Counters returns the value of each row of the sequence table, which may be missing.
func (a *App) Counters() map[string]int64 {
	a.T.Helper()
	values := map[string]int64{}
	if !a.DB.Migrator().HasTable(&seqplugin.Sequence{}) {
		return values
	}
	rows, err := a.Seq.List(a.T.Context())
	require.NoError(a.T, err)
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

// Sync moves the models' counters past their stored records.
func (a *App) Sync(models ...any) {
	a.T.Helper()
	require.NoError(a.T, a.Seq.Sync(a.DB, models...))
}

// Audit returns the reports on the models' counters.
func (a *App) Audit(db *gorm.DB, models ...any) []seqplugin.Report {
	a.T.Helper()
	reports, err := a.Seq.Audit(db, models...)
	require.NoError(a.T, err)
	return reports
}

// AuditOne is audit where one counter is expected.
func (a *App) AuditOne(db *gorm.DB, models ...any) seqplugin.Report {
	a.T.Helper()
	reports := a.Audit(db, models...)
	require.Len(a.T, reports, 1, "%+v", reports)
	return reports[0]
}

// PeekAt returns the number that the record's field would get.
func (a *App) PeekAt(db *gorm.DB, record any, field string) string {
	a.T.Helper()
	next, err := a.Seq.Peek(db, record, field)
	require.NoError(a.T, err)
	return next
}
