package allocator

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func drawNumbers(_ *gorm.DB, seq *seqplugin.Plugin, goroutine int) (numbers []int64, err error) {
	for range 200 {
		batch := make([]int64, 1)
		if goroutine%4 == 0 {
			batch, err = seq.NextN(context.Background(), "shared", 13)
		} else {
			batch[0], err = seq.Next(context.Background(), "shared")
		}
		if err != nil {
			return nil, err
		}
		if len(numbers) > 0 && batch[0] <= numbers[len(numbers)-1] {
			return nil, fmt.Errorf("%d came after %d", batch[0], numbers[len(numbers)-1])
		}
		numbers = append(numbers, batch...)
	}
	return numbers, nil
}

func setUpAndCreate(db *gorm.DB, seq *seqplugin.Plugin, _ int) ([]int64, error) {
	if err := seq.Setup(context.Background(), &models.Order{}); err != nil {
		return nil, err
	}
	var order models.Order
	err := db.Create(&order).Error
	return []int64{order.ID}, err
}

func TestProcessesDrawFromOneRowWithoutDuplicates(t *testing.T) {
	// A narrow range keeps claims small, so the processes meet often.
	for _, step := range []int{1, 7} {
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "shared", Max: 99_999, Step: step})
			numbers := apptest.InProcesses(t, 4, "draw", a.Server.DSN())
			require.Len(t, numbers, 4*200*(4*13+12))
			apptest.RequireDistinct(t, numbers)
			require.LessOrEqual(t, slices.Max(numbers), a.Row("shared").Value)
			if step == 1 {
				require.EqualValues(t, len(numbers), a.Row("shared").Value, "step 1 wastes nothing")
			}
		})
	}
}

func TestTwentyProcessesSetUpAtOnce(t *testing.T) {
	server := testdb.New(t)
	a := apptest.On(t, server)
	require.NoError(t, a.DB.AutoMigrate(&models.Order{}))
	ids := apptest.InProcesses(t, 20, "setup", server.DSN())
	require.Len(t, ids, 20)
	apptest.RequireDistinct(t, ids)
	require.EqualValues(t, 1, a.Count(&seqplugin.Sequence{}))
}

func TestClaimIsCommittedDespiteAutocommitOffInTheDSN(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "shared"})
	numbers := apptest.InProcesses(t, 1, "draw", a.Server.DSN("autocommit=0"))
	require.Greater(t, a.Next("shared"), slices.Max(numbers))
}
