package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/example/internal/connect"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func TestOldKeysAndInvoicesAreContinuedAndAudited(t *testing.T) {
	t.Run("server", func(t *testing.T) { requireAdoption(t, testdb.New(t).DSN()) })
	t.Run("sqlite", func(t *testing.T) { requireAdoption(t, "") })
}

func requireAdoption(t *testing.T, dsn string) {
	db, err := gorm.Open(connect.To(dsn))
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), db, &out))
	require.Equal(t, `tenant 1: INV-2026-0003 has ID 6, for customer 2
tenant 2: INV-2026-0005 has ID 7, for customer 3
example_bill:s=1:p=2025: count 1, highest 1, ok
example_bill:s=1:p=2026: count 3, highest 3, ok
example_bill:s=2:p=2026: count 3, highest 5, missing [[2 3]], repeated [], unreadable []
example_bills.id: count 7, highest 7, ok
`, out.String())
}
