package tag

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/format"
)

// Parse parses a tag's value. soleKey says that the field is its table's only
// primary key, which must print its period and every scope. The errors say how
// to correct the tag.
func Parse(value string, soleKey bool) (*Tag, error) {
	parts := strings.Split(value, ",")
	t := &Tag{soleKey: soleKey}
	t.resolved.Limit = cacheSize
	if err := t.setName(strings.TrimSpace(parts[0])); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, part := range parts[1:] {
		if strings.TrimSpace(part) == "" {
			continue
		}
		name, arg, hasArg := strings.Cut(part, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if seen[name] && name != "was" {
			return nil, fmt.Errorf("option %s is given twice; keep one", name)
		}
		seen[name] = true
		if err := t.setOption(name, strings.TrimSpace(arg), hasArg); err != nil {
			return nil, err
		}
	}
	if err := t.applyCoding(); err != nil {
		return nil, err
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	return t, nil
}

// applyCoding gives every format the alphabet and the scrambling, which may follow it in the tag.
func (t *Tag) applyCoding() (err error) {
	for i, was := range t.was {
		t.was[i], err = was.Coded(t.Coding)
		if err != nil {
			return fmt.Errorf("was: %w", err)
		}
	}
	if t.FormatFrom == "" {
		t.Series.Layout, err = t.Series.Layout.Coded(t.Coding)
	}
	t.Series.Layouts = append([]format.Layout{t.Series.Layout}, t.was...)
	return err
}

// setName parses the start of a tag, which is a sequence's name or a .Name.
func (t *Tag) setName(name string) error {
	before, _, hasEquals := strings.Cut(name, "=")
	switch {
	case reference(name) != "":
		t.Source = reference(name)
	case strings.HasPrefix(name, "."):
		return fmt.Errorf(`%s is no field's name; write seq:".Counter" to print the number of the field Counter, or remove the dot`, name)
	case hasEquals && strings.Contains(before, ":"):
		return errors.New("the tag names a derived row; name its sequence, and add reset or scope")
	case hasEquals || name == "":
		return errors.New(`the tag does not start with a sequence's name; write seq:"NAME[,option]..."`)
	default:
		t.Sequence = name
	}
	return nil
}

// printingOptions are all that a tag with a Source takes. The rest are about counting.
var printingOptions = []string{"format", "was", "fields", "string", "code", "alphabet", "scramble", "cycle", "date", "zone", "fiscal"}

// valueOptions are those that setValue parses.
var valueOptions = []string{"alphabet", "code", "date", "fields", "fiscal", "format", "reset", "scope", "start", "step", "was", "zone"}

func (t *Tag) setOption(name, arg string, hasArg bool) error {
	flags := map[string]*bool{
		"cycle":     &t.Cycle,
		"gapless":   &t.Gapless,
		"manual":    &t.Manual,
		"nocycle":   &t.NoCycle,
		"pertable":  &t.PerTable,
		"scramble":  &t.Coding.Scramble,
		"string":    &t.Text,
		"timefloor": &t.TimeFloor,
	}
	flag, takesValue := flags[name], slices.Contains(valueOptions, name)
	switch {
	case t.Source != "" && (flag != nil || takesValue) && !slices.Contains(printingOptions, name):
		return fmt.Errorf("a tag that starts with .%s takes no number, so it takes only options about printing; move %s to the tag of %[1]s",
			t.Source, name)
	case flag != nil && hasArg:
		return fmt.Errorf("option %s takes no value; remove the = and what follows", name)
	case flag != nil:
		*flag = true
		return nil
	case takesValue && arg == "":
		return fmt.Errorf("option %s has no value; write %s=VALUE", name, name)
	case takesValue:
		return t.setValue(name, arg)
	case strings.Contains(name, "{"):
		return fmt.Errorf("unknown option %q; write a format after format=, with one {seq} and no commas", name)
	}
	return fmt.Errorf("unknown option %q; use string, code, cycle, nocycle, format (with no commas), was, fields, date, zone, "+
		"reset, fiscal, scope (as in A+B), gapless, manual, pertable, timefloor, start, step, alphabet or scramble", name)
}

func (t *Tag) setValue(name, arg string) (err error) {
	switch name {
	case "alphabet":
		if t.Coding.Alphabet = format.AlphabetNamed(strings.ToLower(strings.ReplaceAll(arg, " ", ""))); t.Coding.Alphabet == nil {
			err = fmt.Errorf("alphabet=%s is unknown; use base20, base32, base36 or base62, or remove it for decimal digits", arg)
		}
	case "code":
		t.Code = arg
	case "date":
		if t.Date = withoutDot(arg); t.Date == "" {
			err = errors.New("date names nothing; write it as in date=IssuedAt")
		}
	case "fields":
		t.Fields, err = parseNames(name, arg)
	case "fiscal":
		err = t.setFiscal(arg)
	case "format":
		err = t.setFormat(arg)
	case "reset":
		err = t.setReset(arg)
	case "scope":
		t.Scopes, err = parseNames(name, arg)
	case "start":
		t.Start, err = parseCount(name, arg, math.MaxInt64)
	case "step":
		t.Step, err = parseCount(name, arg, math.MaxInt32) // the column is an int
	case "was":
		err = t.addWas(arg)
	case "zone":
		err = t.setZone(arg)
	}
	return err
}

// parseCount parses a whole number from 1 to most.
func parseCount(option, arg string, most int64) (int64, error) {
	n, err := strconv.ParseInt(arg, 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("%s=%s is not allowed; use a whole number from 1 to %d, in plain digits", option, arg, most)
	}
	return n, nil
}

func (t *Tag) setFormat(arg string) (err error) {
	t.Text = true
	if name := withoutDot(arg); format.IsName(name) {
		t.FormatFrom = name
		return nil
	}
	t.Series.Layout, err = t.Series.parseFormat(arg)
	return err
}

func (t *Tag) addWas(arg string) error {
	layout, err := t.Series.parseFormat(arg)
	if err != nil {
		return fmt.Errorf("was=%s: %w", arg, err)
	}
	t.was = append(t.was, layout)
	return nil
}

func (t *Tag) setReset(arg string) error {
	t.ResetFrom = reference(arg)
	t.Series.Reset = periods[strings.ToLower(arg)]
	if !t.resets() {
		return fmt.Errorf("reset=%s is no period; use daily, monthly or yearly, or .Name to read it from the record", arg)
	}
	return nil
}

func (t *Tag) setFiscal(arg string) error {
	t.FiscalFrom = reference(arg)
	if t.FiscalFrom != "" {
		return nil
	}
	month, err := strconv.Atoi(arg)
	if err != nil || month < 1 || month > 12 {
		return fmt.Errorf("fiscal=%s is no month; use 1 to 12, or .Name to read it from the record", arg)
	}
	t.Series.FirstMonth = time.Month(month)
	return nil
}

func (t *Tag) setZone(arg string) (err error) {
	t.ZoneFrom = reference(arg)
	if t.ZoneFrom != "" {
		return nil
	}
	t.Zone, err = LoadZone(arg)
	if err != nil {
		return fmt.Errorf("%w, or write zone=.Name to read it from the record", err)
	}
	return nil
}

// parseNames parses A+B. The names may be those of columns, so any text will do.
func parseNames(option, arg string) ([]string, error) {
	var names []string
	for name := range strings.SplitSeq(arg, "+") {
		name = withoutDot(name)
		switch {
		case name == "":
			return nil, fmt.Errorf("%s=%s lacks a name; write it as in %[1]s=TenantID+Branch", option, arg)
		case slices.Contains(names, name):
			return nil, fmt.Errorf("%s names %s twice; keep one", option, name)
		}
		names = append(names, name)
	}
	return names, nil
}

// reference returns Name for ".Name", and "" for any other text.
func reference(arg string) string {
	name := withoutDot(arg)
	if strings.HasPrefix(arg, ".") && format.IsName(name) {
		return name
	}
	return ""
}

func withoutDot(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(name), "."))
}
