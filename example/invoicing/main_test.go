package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
)

func TestInvoicesAreNumberedWithoutGaps(t *testing.T) {
	db, err := gorm.Open(sqlite.Open(":memory:"))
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
