package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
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
		"cached":         {"orders", func() any { return &models.Order{} }},
		"slice":          {"orders", func() any { return make([]models.Order, 1) }},
		"map":            {"dockets", func() any { return apptest.Entries{"TenantID": 7} }},
		"gapless number": {"dockets", func() any { return &models.Docket{TenantID: 7} }},
		"gapless key":    {"stamps", func() any { return &Stamp{} }},
		"child":          {"dockets", func() any { return &models.Binder{Dockets: models.DocketsOf(7)} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := models.WithDockets(apptest.OnServer(t)).Migrate(&Plain{}, &models.Order{}, &Stamp{})
			a, link := direct.ViaRelay()
			create := func(record any) error {
				if name == "map" {
					return a.DB.Model(&models.Docket{}).Create(record).Error
				}
				return a.DB.Create(record).Error
			}
			require.NoError(t, create(c.record()))

			record := c.record()
			link.LoseReplies(1, "COMMIT")
			require.Error(t, create(record))
			require.Error(t, create(record), "the retry fails on its key")
			require.EqualValues(t, 2, direct.Server.Int("SELECT COUNT(*) FROM "+c.table))
			models.RequireDockets(direct, 7, direct.Count(&models.Docket{}))
		})
	}
}

func TestRetryAfterALostInsertStoresNothingTwice(t *testing.T) {
	direct := apptest.OnServer(t).Migrate(&models.Order{})
	a, link := direct.ViaRelay(apptest.MySQLParams(direct.Server, "interpolateParams=true")...)
	db := a.DB.Session(&gorm.Session{SkipDefaultTransaction: true})
	require.NoError(t, db.Create(&models.Order{}).Error)

	var order models.Order
	link.LoseReplies(1, "INSERT")
	require.Error(t, db.Create(&order).Error)
	require.Error(t, db.Create(&order).Error, "the retry fails on its key")
	require.EqualValues(t, 2, direct.Count(&models.Order{}))
}

func TestSaveAndAssignCanBeRepeatedAfterALostCommit(t *testing.T) {
	direct := models.WithDockets(apptest.OnServer(t))
	a, link := direct.ViaRelay()
	draft := models.DraftDocket{TenantID: 7}
	a.Create(&models.Docket{TenantID: 7})
	a.Create(&draft)

	saved := models.DocketsOf(7)
	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.DB.Save(&saved).Error)
	require.NoError(t, a.DB.Save(&saved).Error)
	require.EqualValues(t, 2, saved[0].No)

	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.Seq.Assign(a.DB, &draft))
	require.NoError(t, a.Seq.Assign(a.DB, &draft))
	require.EqualValues(t, 3, draft.No)
	models.RequireDockets(direct, 7, 3)
}

// When an address moves to a new primary, only new connections follow it.
func TestBusyClaimConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.Next("s")
	before := link.Accepted()
	require.Eventually(t, func() bool { return a.NextErr("s") == nil && link.Accepted() > before }, 20*time.Second, 100*time.Millisecond)
}

// With the simple protocol, pgx reports a lost reply as driver.ErrBadConn. database/sql
// then sends an autocommitted INSERT again, and it fails on the record that it stored.
func TestRetryAfterTheDriverReplayedAnInsertStoresNoSecondRecord(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "no other driver sends a statement twice")
	link := relay.Start(t, server.Addr)
	a := apptest.Via(t, server, server.DSNVia(link.Addr(), "default_query_exec_mode=simple_protocol")).Migrate(&models.Order{})
	autocommit := a.DB.Session(&gorm.Session{SkipDefaultTransaction: true})

	link.LoseReplies(1, "INSERT")
	var order models.Order
	require.Error(t, autocommit.Create(&order).Error)
	require.EqualValues(t, 1, a.Count(&models.Order{}))

	require.Error(t, autocommit.Create(&order).Error, "the retry must fail on the key that it kept")
	require.EqualValues(t, 1, a.Count(&models.Order{}))
}

func TestSaveOfOneRecordAfterALostCommitKeepsItsNumber(t *testing.T) {
	direct := apptest.OnServer(t).Migrate(&models.Invoice{})
	a, link := direct.ViaRelay()
	a.Create(&models.Invoice{TenantID: 7})

	invoice := models.Invoice{TenantID: 7}
	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.DB.Save(&invoice).Error)
	require.Error(t, a.DB.Create(&invoice).Error, "it is stored")
	require.NoError(t, a.DB.Save(&invoice).Error)
	require.Equal(t, "INV-2026-00002", invoice.No)
	models.RequireInvoices(direct, 7, 2026, 2)
}

func TestRetryAfterACommitThatNeverArrivedGetsANewNumber(t *testing.T) {
	for name, retry := range map[string]func(*gorm.DB, any) *gorm.DB{"Create": (*gorm.DB).Create, "Save": (*gorm.DB).Save} {
		t.Run(name, func(t *testing.T) {
			direct := apptest.OnServer(t).Migrate(&models.Invoice{})
			a, link := direct.ViaRelay()
			a.Create(&models.Invoice{TenantID: 7})

			invoice, failed, commits := models.Invoice{TenantID: 7}, make(chan error), link.Requests("COMMIT")
			link.StallAt("COMMIT")
			go func() { failed <- a.DB.Create(&invoice).Error }()
			apptest.Eventually(t, "the commit is swallowed", func() bool { return link.Requests("COMMIT") > commits })
			link.Restore()
			require.Error(t, <-failed)

			direct.Create(&models.Invoice{TenantID: 7}) // takes the number that the first attempt had
			require.NoError(t, retry(a.DB, &invoice).Error)
			require.Equal(t, "INV-2026-00003", invoice.No)
			models.RequireInvoices(direct, 7, 2026, 3)
		})
	}
}
