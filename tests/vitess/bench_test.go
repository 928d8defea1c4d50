//go:build cluster

package vitess

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

// Both sides reserve 1,000 numbers at a time, and store the same record in a sharded table.
func BenchmarkBesideAVitessSequence(b *testing.B) {
	type Ours struct {
		ID   int64 `gorm:"primaryKey;autoIncrement:false" seq:"ours"`
		Note string
	}
	type Theirs struct {
		ID   int64
		Note string
	}
	createTable(b, vitess.Sharded, "ours", &Ours{})
	createTable(b, vitess.Sharded, "theirs", &Ours{}) // so that MySQL's own AUTO_INCREMENT is off
	app := appOn(b, vitess.Sharded)
	require.NoError(b, app.Seq.Setup(b.Context(), &Ours{}))
	plain := plainGORM(b, vitess.Sharded)
	pool, err := plain.DB()
	require.NoError(b, err)
	pool.SetMaxIdleConns(1)
	for _, statement := range []string{
		"CREATE TABLE IF NOT EXISTS main.theirs_seq (id int PRIMARY KEY, next_id bigint, cache bigint) COMMENT 'vitess_sequence'",
		"INSERT IGNORE INTO main.theirs_seq VALUES (0, 1, 1000)",
		"ALTER VSCHEMA ADD SEQUENCE main.theirs_seq",
		"ALTER VSCHEMA ON theirs ADD AUTO_INCREMENT id USING main.theirs_seq",
	} {
		require.NoError(b, plain.Exec(statement).Error)
	}
	defer plain.Exec("ALTER VSCHEMA DROP SEQUENCE main.theirs_seq")
	defer plain.Exec("ALTER VSCHEMA ON theirs DROP AUTO_INCREMENT")

	b.Run("Next", func(b *testing.B) {
		var number int64
		compare(b, 1000,
			func() (err error) { number, err = app.Seq.Next(b.Context(), "ours"); return err },
			func() error { return pool.QueryRow("SELECT NEXT VALUE FROM main.theirs_seq").Scan(&number) })
	})
	b.Run("Create", func(b *testing.B) {
		compare(b, 20,
			func() error { return app.DB.Create(&Ours{Note: "x"}).Error },
			func() error { return plain.Create(&Theirs{Note: "x"}).Error })
	})
}

// compare runs the two in turns of n calls, so that a slow spell of the machine hits both.
func compare(b *testing.B, n int, subject, peer func() error) {
	turn := func(call func() error) time.Duration {
		start := time.Now()
		for range n {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start)
	}
	turn(subject)
	turn(peer)
	var ours, theirs time.Duration
	for b.Loop() {
		ours += turn(subject)
		theirs += turn(peer) + turn(peer)
		ours += turn(subject)
	}
	b.ReportMetric(float64(ours)/float64(2*n*b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(2*n*b.N), "peer-ns/op")
	b.ReportMetric(float64(theirs)/float64(ours), "times-peer-speed")
}
