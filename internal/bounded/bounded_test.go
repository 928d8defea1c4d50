package bounded

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAFurtherKeyEmptiesAFullMap(t *testing.T) {
	m := Map[string, int]{Limit: 2}
	m.Put("a", 1)
	m.Put("b", 2)
	m.Put("b", 3)
	require.Equal(t, map[string]int{"a": 1, "b": 3}, m.entries)
	m.Put("c", 4)
	require.Equal(t, map[string]int{"c": 4}, m.entries)
}

func TestDeletedAndClearedKeysAreGone(t *testing.T) {
	m := Map[string, int]{Limit: 2}
	m.Delete("a")
	m.Put("a", 1)
	m.Put("b", 2)
	m.Delete("a")
	_, found := m.Get("a")
	require.False(t, found)
	value, _ := m.Get("b")
	require.Equal(t, 2, value)
	m.Clear()
	_, found = m.Get("b")
	require.False(t, found)
}
