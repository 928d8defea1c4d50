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

func TestInvoicesAreNumberedWithoutGaps(t *testing.T) {
	t.Run("server", func(t *testing.T) { requireInvoices(t, testdb.New(t).DSN()) })
	t.Run("sqlite", func(t *testing.T) { requireInvoices(t, "") })
}

func requireInvoices(t *testing.T, dsn string) {
	db, err := gorm.Open(connect.To(dsn))
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), db, &out))
	require.Equal(t, `Chai Traders
  preview: HQ/26-27/0821
  preview: HQ/26-27/0082
  draft 1: HQ/26-27/0082
  draft 2: rolled back
  draft 3: HQ/26-27/0083
  draft 1: HQ/26-27/0082
  back to 1: refused
  audit of 2026: 2 numbers, missing [], ok true
Maple Goods
  preview: INV-202603-8212
  preview: INV-202603-0821
  draft 1: INV-202603-0821
  draft 2: rolled back
  draft 3: INV-202603-0839
  draft 1: INV-202603-0821
  back to 1: refused
  audit of 202603: 2 numbers, missing [], ok true
Hasty Ltd
  settings refused: seqplugin: invalid tag: Invoice.No: the format would repeat after a reset; print {yyyy}
`, out.String())
}
