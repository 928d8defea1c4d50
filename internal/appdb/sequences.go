package appdb

import (
	"database/sql"
	"slices"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// reach says that a pool sees the sequence table that claims see, or all that they see.
type reach struct {
	pool          *sql.DB
	wholeDatabase bool
}

// SeesSequences reports whether the connection sees the sequence table that claims see.
func (t Target) SeesSequences() (bool, error) { return t.reaches(false) }

// SharesDatabase reports whether the connection and the claim pool see the same tables.
func (t Target) SharesDatabase() (bool, error) { return t.reaches(true) }

func (t Target) reaches(wholeDatabase bool) (bool, error) {
	key := reach{t.Pool(), wholeDatabase}
	if _, known := t.App.reaching.Load(key); known {
		return true, nil
	}
	same, err := t.Sequences.SameDatabase(t.Context(), t.Conn(), wholeDatabase)
	if same && key.pool != nil {
		t.App.reaching.Store(key, true)
	}
	return same, err
}

// LearnForGapless asks the claim pool, once, what a transaction must know to claim for those fields that are
// gapless. Call it while no connection is held: behind a full pooler, a transaction would wait for itself.
func (t Target) LearnForGapless(fields ...*model.Field) error {
	i := slices.IndexFunc(fields, func(f *model.Field) bool { return f.Tag.Gapless })
	if i < 0 || !t.Sequences.Caches() {
		return nil
	}
	if err := t.Sequences.Learn(t.Context(), fields[i].Sequence); err != nil || t.Pool() == nil {
		return err
	}
	_, err := t.SeesSequences()
	return err
}

// InTx returns the sequence table as the app's transaction sees it, if
// there is one and it can. Otherwise it is OnClaimPool.
func (t Target) InTx() (*store.Table, error) {
	if !t.InTransaction() {
		return t.OnClaimPool(), nil
	}
	sees, err := t.SeesSequences()
	if err != nil {
		return nil, err
	}
	if !sees {
		return t.OnClaimPool(), nil
	}
	return t.Sequences.InTx(t.Conn()), nil
}

// OnClaimPool returns the sequence table for work that is no part of the app's transaction.
func (t Target) OnClaimPool() *store.Table { return t.Sequences.Outside(t.Conn()) }
