package tests

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestRetryAfterALostCommitStoresNothingTwice(t *testing.T) {
	type Stamp struct {
		ID   int64 `seq:"stamp,gapless"`
		Note string
	}
	type Plain struct {
		ID   int64
		Note string
	}
	for name, c := range map[string]struct {
		table  string
		record func() any
	}{
		"plain GORM":     {"plains", func() any { return &Plain{} }},
		"cached":         {"orders", func() any { return &Order{} }},
		"slice":          {"orders", func() any { return make([]Order, 1) }},
		"map":            {"dockets", func() any { return entries{"TenantID": 7} }},
		"gapless number": {"dockets", func() any { return &Docket{TenantID: 7} }},
		"gapless key":    {"stamps", func() any { return &Stamp{} }},
		"child":          {"dockets", func() any { return &Binder{Dockets: docketsOf(7)} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := serverApp(t).withDockets().migrate(&Plain{}, &Order{}, &Stamp{})
			a, link := direct.viaRelay()
			create := func(record any) error {
				if name == "map" {
					return a.db.Model(&Docket{}).Create(record).Error
				}
				return a.db.Create(record).Error
			}
			require.NoError(t, create(c.record()))

			record := c.record()
			link.LoseReplies(1, "COMMIT")
			require.Error(t, create(record))
			require.Error(t, create(record), "the retry fails on its key")
			require.EqualValues(t, 2, direct.server.Int("SELECT COUNT(*) FROM "+c.table))
			direct.requireDockets(7, direct.count(&Docket{}))
		})
	}
}

func TestRetryAfterALostInsertStoresNothingTwice(t *testing.T) {
	direct := serverApp(t).migrate(&Order{})
	a, link := direct.viaRelay(mysqlParams(direct.server, "interpolateParams=true")...)
	db := a.db.Session(&gorm.Session{SkipDefaultTransaction: true})
	require.NoError(t, db.Create(&Order{}).Error)

	var order Order
	link.LoseReplies(1, "INSERT")
	require.Error(t, db.Create(&order).Error)
	require.Error(t, db.Create(&order).Error, "the retry fails on its key")
	require.EqualValues(t, 2, direct.count(&Order{}))
}

func TestSaveAndAssignCanBeRepeatedAfterALostCommit(t *testing.T) {
	direct := serverApp(t).withDockets()
	a, link := direct.viaRelay()
	draft := draftDocket{TenantID: 7}
	a.create(&Docket{TenantID: 7})
	a.create(&draft)

	saved := docketsOf(7)
	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.db.Save(&saved).Error)
	require.NoError(t, a.db.Save(&saved).Error)
	require.EqualValues(t, 2, saved[0].No)

	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.seq.Assign(a.db, &draft))
	require.NoError(t, a.seq.Assign(a.db, &draft))
	require.EqualValues(t, 3, draft.No)
	direct.requireDockets(7, 3)
}

// When an address moves to a new primary, only new connections follow it.
func TestBusyClaimConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.next("s")
	before := link.Accepted()
	require.Eventually(t, func() bool { return a.nextErr("s") == nil && link.Accepted() > before }, 20*time.Second, 100*time.Millisecond)
}

// With the simple protocol, pgx reports a lost reply as driver.ErrBadConn. database/sql
// then sends an autocommitted INSERT again, and it fails on the record that it stored.
func TestRetryAfterTheDriverReplayedAnInsertStoresNoSecondRecord(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "no other driver sends a statement twice")
	link := relay.Start(t, server.Addr)
	a := appVia(t, server, server.DSNVia(link.Addr(), "default_query_exec_mode=simple_protocol")).migrate(&Order{})
	autocommit := a.db.Session(&gorm.Session{SkipDefaultTransaction: true})

	link.LoseReplies(1, "INSERT")
	var order Order
	require.Error(t, autocommit.Create(&order).Error)
	require.EqualValues(t, 1, a.count(&Order{}))

	require.Error(t, autocommit.Create(&order).Error, "the retry must fail on the key that it kept")
	require.EqualValues(t, 1, a.count(&Order{}))
}

func TestSaveOfOneRecordAfterALostCommitKeepsItsNumber(t *testing.T) {
	direct := serverApp(t).migrate(&Invoice{})
	a, link := direct.viaRelay()
	a.create(&Invoice{TenantID: 7})

	invoice := Invoice{TenantID: 7}
	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.db.Save(&invoice).Error)
	require.Error(t, a.db.Create(&invoice).Error, "it is stored")
	require.NoError(t, a.db.Save(&invoice).Error)
	require.Equal(t, "INV-2026-00002", invoice.No)
	direct.requireGapless(7, 2026, 2)
}

func TestRetryAfterACommitThatNeverArrivedGetsANewNumber(t *testing.T) {
	for name, retry := range map[string]func(*gorm.DB, any) *gorm.DB{"Create": (*gorm.DB).Create, "Save": (*gorm.DB).Save} {
		t.Run(name, func(t *testing.T) {
			direct := serverApp(t).migrate(&Invoice{})
			a, link := direct.viaRelay()
			a.create(&Invoice{TenantID: 7})

			invoice, failed, commits := Invoice{TenantID: 7}, make(chan error), link.Requests("COMMIT")
			link.StallAt("COMMIT")
			go func() { failed <- a.db.Create(&invoice).Error }()
			eventually(t, "the commit is swallowed", func() bool { return link.Requests("COMMIT") > commits })
			link.Restore()
			require.Error(t, <-failed)

			direct.create(&Invoice{TenantID: 7}) // takes the number that the first attempt had
			require.NoError(t, retry(a.db, &invoice).Error)
			require.Equal(t, "INV-2026-00003", invoice.No)
			direct.requireGapless(7, 2026, 3)
		})
	}
}
