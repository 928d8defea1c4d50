package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/example/internal/connect"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func TestInvoicesAreNumberedWithoutGaps(t *testing.T) {
	t.Run("server", func(t *testing.T) { requireInvoices(t, testdb.New(t).DSN()) })
	t.Run("sqlite", func(t *testing.T) { requireInvoices(t, "") })
}

func requireInvoices(t *testing.T, dsn string) {
	db, err := gorm.Open(connect.To(dsn))
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), db, &out))
	require.Equal(t, `tenant 1, invoice 1: INV-yyyy-00001
tenant 1, invoice 2: rolled back
tenant 1, invoice 3: INV-yyyy-00002
tenant 2, invoice 4: INV-yyyy-00001
tenant 1, invoice 1: INV-yyyy-00001
`, regexp.MustCompile(`-\d{4}-`).ReplaceAllString(out.String(), "-yyyy-"))
}
