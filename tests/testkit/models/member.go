package models

import (
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Member has its tag in the struct, so that it needs no option.
type Member struct {
	ID   int64 `seq:"id,pertable"`
	Name string
}

// CreateMember creates a member and returns its key.
func CreateMember(a *apptest.App, db *gorm.DB) int64 {
	a.T.Helper()
	var member Member
	require.NoError(a.T, db.Create(&member).Error)
	return member.ID
}

// KeysPerTable is the option that adopts every model which embeds gorm.Model.
var KeysPerTable = seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable")
