package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnErrorCarriesItsRow(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", Sequence(ErrNotFound, "base", "has no row"))
	row, _ := RowOf(err)
	require.Equal(t, "base", row)

	marked := AboutRow("base:s=1", err)
	row, _ = RowOf(marked)
	require.Equal(t, "base:s=1", row)
	require.ErrorIs(t, marked, ErrNotFound)
	require.EqualError(t, marked, `wrapped: seqplugin: not found: sequence "base" has no row`)

	_, ok := RowOf(io.EOF)
	require.False(t, ok)
}

func TestATagErrorCarriesItsFieldAndCause(t *testing.T) {
	err := Tag("Order.No", io.EOF)
	require.EqualError(t, err, "seqplugin: invalid tag: Order.No: EOF")
	require.ErrorIs(t, err, ErrInvalidTag)
	require.ErrorIs(t, err, io.EOF)
	var tagErr *TagError
	require.True(t, errors.As(err, &tagErr))
	require.Equal(t, TagError{Label: "Order.No", Cause: io.EOF}, *tagErr)
}
