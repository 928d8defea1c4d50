package allocator

import (
	"bytes"
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestCloseWaitsForTheObserver(t *testing.T) {
	closing := make(chan struct{})
	var seen []int64
	observer := seqplugin.WithObserver(func(e seqplugin.Event) {
		<-closing
		time.Sleep(time.Millisecond) // as a write to a log takes
		seen = append(seen, e.Last)
	})
	a := apptest.OnSQLite(t, observer).Define(seqplugin.Sequence{Name: "s"})
	var taken []int64
	for range 20 {
		taken = append(taken, a.Next("s"))
	}
	close(closing)
	require.NoError(t, a.Seq.Close())
	require.Equal(t, taken, seen)
}

func TestEventKindIsNamedInJSONLogs(t *testing.T) {
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("sequence", "kind", seqplugin.EventWrap)
	require.Contains(t, out.String(), `"kind":"wrap"`)
}

func TestEachMethodOfAnEmptyPluginSaysToUseNew(t *testing.T) {
	db := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{})
	samples := []any{t.Context(), db, "No", 1, int64(1), seqplugin.Sequence{Name: "s"}}
	sampleOf := func(kind reflect.Type) reflect.Value {
		for _, sample := range samples {
			if reflect.TypeOf(sample).AssignableTo(kind) && kind != reflect.TypeFor[any]() {
				return reflect.ValueOf(sample)
			}
		}
		return reflect.ValueOf(&models.Docket{ID: 1})
	}
	empty := reflect.ValueOf(&seqplugin.Plugin{})
	for i := range empty.NumMethod() {
		method, name := empty.Method(i), empty.Type().Method(i).Name
		t.Run(name, func(t *testing.T) {
			args := make([]reflect.Value, method.Type().NumIn())
			for j := range args {
				kind := method.Type().In(j)
				if kind.Kind() == reflect.Slice { // the variadic ones get one
					kind = kind.Elem()
				}
				args[j] = sampleOf(kind)
			}
			results := method.Call(args)
			if last := results[len(results)-1]; last.Type() == reflect.TypeFor[error]() && name != "Close" {
				err, _ := last.Interface().(error)
				apptest.RequireError(t, err, nil, "New")
			}
		})
	}
}
