package tags

import (
	"context"
	"errors"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Document is the model of docs/cookbook.md.
type Document struct {
	ID       int64
	TenantID int64
	Branch   string
	Kind     string
	Date     time.Time
	Zone     string
	Pattern  string
	No       string `gorm:"size:32"` // the tag goes here
}

func (d Document) Quarter() int { return (int(d.Date.Month()) + 2) / 3 }

// beforeSetup holds the calls that recipes make, by their headings.
var beforeSetup = map[string]func(context.Context, *seqplugin.Plugin) error{
	"A start at 1000": func(ctx context.Context, seq *seqplugin.Plugin) error {
		err := errors.Join(seq.CreateTable(ctx), seq.Define(ctx, seqplugin.Sequence{Name: "order", Min: 1000}))
		return err
	},
	"A number that outgrows its padding": func(ctx context.Context, seq *seqplugin.Plugin) error {
		err := errors.Join(seq.CreateTable(ctx), seq.Define(ctx, seqplugin.Sequence{Name: "receipt", Value: 9998}))
		return err
	},
}

var (
	cookbookCode = regexp.MustCompile("(?s)```go\n(.*?)```")
	tagAndTable  = regexp.MustCompile("```text\nseq:\"(.*)\"\n```\n\n(.*)\n.*\n((?:\\|.*\n)+)")
)

func TestEveryRecipeOfTheCookbookPrintsItsTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/cookbook.md")
	require.NoError(t, err)
	source, err := os.ReadFile("cookbook_test.go")
	require.NoError(t, err)
	for _, code := range cookbookCode.FindAllSubmatch(page, -1) {
		require.Contains(t, string(source), string(code[1]), "this file runs a copy of the page's Go code")
	}
	recipes := strings.Split(string(page), "\n## ")[1:]
	require.NotEmpty(t, recipes)

	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Document{}))
		for _, recipe := range recipes {
			heading, _, _ := strings.Cut(recipe, "\n")
			steps := tagAndTable.FindAllStringSubmatch(recipe, -1)
			require.NotEmpty(t, steps, heading)
			require.Len(t, steps, strings.Count(recipe, `seq:"`), "%s: each tag needs a table", heading)
			t.Run(heading, func(t *testing.T) {
				a.Exec("DELETE FROM documents")
				a.Exec("DROP TABLE IF EXISTS t_sequence")
				if call := beforeSetup[heading]; call != nil {
					require.NoError(t, call(t.Context(), a.Seq))
				}
				for _, step := range steps {
					tag, header, lines := step[1], step[2], step[3]
					b := a.Restart(t, &Document{}, tag)
					require.NoError(t, b.Seq.Setup(t.Context(), &Document{}))
					for line := range strings.Lines(lines) {
						record := documentFrom(t, header, line)
						want := record.No
						record.No = ""
						b.Create(&record)
						require.Equal(t, want, record.No)
					}
				}
			})
		}
	})
}

// documentFrom reads one line of a table whose header names the fields.
func documentFrom(t *testing.T, header, line string) Document {
	record := Document{Date: apptest.Christmas}
	cells := strings.Split(strings.Trim(line, "|\n"), "|")
	for i, name := range strings.Split(strings.Trim(header, "|"), "|") {
		var err error
		switch name, cell := strings.TrimSpace(name), strings.Trim(cells[i], " `"); name {
		case "TenantID":
			record.TenantID, err = strconv.ParseInt(cell, 10, 64)
		case "Date":
			record.Date, err = time.Parse("2006-01-02 15:04", cell)
		default:
			reflect.ValueOf(&record).Elem().FieldByName(name).SetString(cell)
		}
		require.NoError(t, err)
	}
	return record
}
