package manual

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestServiceThatForgetsThePluginStoresOneRecordWithKeyZero(t *testing.T) {
	type Account struct {
		ID int64 `gorm:"primaryKey;autoIncrement:false" seq:"account_id"`
	}
	plain := apptest.OnServer(t).Migrate(&Account{}).WithoutPlugin()
	require.NoError(t, plain.Create(&Account{}).Error)
	require.Error(t, plain.Create(&Account{}).Error)

	var stored []Account
	require.NoError(t, plain.Find(&stored).Error)
	require.Equal(t, []Account{{ID: 0}}, stored)
}
