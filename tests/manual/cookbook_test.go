package manual

import (
	"errors"
	"fmt"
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

// From docs/cookbook.md:

type Document struct {
	ID       int64
	TenantID int64
	Branch   string
	Kind     string
	Date     time.Time
	Zone     string
	No       string `gorm:"size:32"` // the tag goes here
}

// End of the page's code.

// From docs/cookbook.md:

func (d Document) Quarter() (string, error) {
	date := d.Date.UTC()
	return fmt.Sprintf("%d-Q%d", date.Year(), (date.Month()+2)/3), d.requireDate()
}

func (d Document) Week() (string, error) {
	year, week := d.Date.UTC().ISOWeek()
	return fmt.Sprintf("%d-W%02d", year, week), d.requireDate()
}

func (d Document) requireDate() error {
	if d.Date.IsZero() {
		return errors.New("the date is not set")
	}
	return nil
}

// End of the page's code.

// withSecret gives the secret of the codes that the manual prints.
var withSecret = seqplugin.WithSecret([]byte("0123456789abcdef"))

var tagAndTable = regexp.MustCompile("```text\nseq:\"(.*)\"\n```\n\n(.*)\n.*\n((?:\\|.*\n)+)")

func TestEveryTagOfTheCookbookPrintsItsTable(t *testing.T) {
	text := read(t, "../../docs/cookbook.md")
	recipes := tagAndTable.FindAllStringSubmatch(text, -1)
	require.NotEmpty(t, recipes)
	require.Len(t, recipes, strings.Count(text, "\nseq:"), "each tag needs a table")

	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Document{}))
		for _, recipe := range recipes {
			tag, header, lines := recipe[1], recipe[2], recipe[3]
			b := startAfresh(a, seqplugin.WithTag(Document{}, "No", tag))
			for line := range strings.Lines(lines) {
				record := documentFrom(t, header, line)
				want := record.No
				record.No = ""
				err := b.DB.Create(&record).Error
				if want == "an error" {
					require.ErrorIs(t, err, seqplugin.ErrInvalidTag, tag)
					continue
				}
				require.NoError(t, err, tag)
				require.Equal(t, want, record.No, tag)
			}
			require.NoError(t, b.Seq.Close())
		}
	})
}

// startAfresh returns another process, after it has removed all documents and counters.
func startAfresh(a *apptest.App, tag seqplugin.Option) *apptest.App {
	a.Exec("DELETE FROM documents")
	a.Exec("DROP TABLE IF EXISTS t_sequence")
	b := a.AnotherProcess(withSecret, tag)
	require.NoError(a.T, b.Seq.Setup(a.T.Context(), &Document{}))
	return b
}

// documentFrom reads one line of a table whose header names the fields.
func documentFrom(t *testing.T, header, line string) Document {
	record := Document{Date: apptest.Christmas}
	cells := cellsOf(line)
	for i, name := range cellsOf(header) {
		var err error
		switch name {
		case "TenantID":
			record.TenantID, err = strconv.ParseInt(cells[i], 10, 64)
		case "Date":
			record.Date, err = parseDate(cells[i])
		default:
			reflect.ValueOf(&record).Elem().FieldByName(name).SetString(cells[i])
		}
		require.NoError(t, err)
	}
	return record
}

func cellsOf(line string) (cells []string) {
	for cell := range strings.SplitSeq(strings.Trim(line, "|\n"), "|") {
		cells = append(cells, strings.Trim(cell, " `"))
	}
	return cells
}

func parseDate(cell string) (time.Time, error) {
	switch {
	case cell == "unset":
		return time.Time{}, nil
	case len(cell) == len(time.DateOnly):
		return time.Parse(time.DateOnly, cell)
	}
	return time.Parse("2006-01-02 15:04", cell)
}

var tagAndNumber = regexp.MustCompile("(?m)\\| `seq:\"(.*)\"` \\| `(.*)` \\|$")

// It runs on SQLite, where the time floor follows the test's clock.
func TestEveryTagOfTheReadmeAndTheReferenceGivesWhatItShows(t *testing.T) {
	text := read(t, "../../README.md") + read(t, "../../docs/tags.md")
	rows := tagAndNumber.FindAllStringSubmatch(text, -1)
	require.NotEmpty(t, rows)
	require.Len(t, rows, strings.Count(text, "| `seq:"), "each tag needs its number")
	for _, row := range rows {
		tag, want := row[1], row[2]
		field := "ID"
		if strings.Contains(tag, "string") || strings.Contains(tag, "format") {
			field = "No"
		}
		record := Document{TenantID: 7}
		apptest.OnSQLite(t, withSecret, seqplugin.WithTag(Document{}, field, tag)).Migrate(&Document{}).Create(&record)
		require.Equal(t, want, fmt.Sprint(reflect.ValueOf(record).FieldByName(field)), tag)
	}
}
