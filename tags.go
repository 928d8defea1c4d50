package seqplugin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/seqplugin/seqplugin/internal/format"
)

// tag is a parsed seq tag.
type tag struct {
	sequence       string
	text           bool          // fills a string field
	layout         format.Layout // nil for the standard format
	code           string        // empty for the row's code
	cycle, noCycle bool
	reset          period
	dateField      string
	scopeField     string
	gapless        bool
	manual         bool
}

// period is how many parts of a date name a reset period: none, the year, and so on.
type period int

const (
	never period = iota
	yearly
	monthly
	daily
)

var (
	periods   = map[string]period{"yearly": yearly, "monthly": monthly, "daily": daily}
	dateParts = []format.Kind{format.Year, format.Month, format.DayOfMonth}
)

// of returns the period that day lies in, as RowName takes it.
func (p period) of(day format.Day) string {
	if p == never {
		return ""
	}
	return strconv.Itoa(1e8 + int(day))[1 : 3+2*p] // the leading 1 keeps a year's zeros
}

// parseTag parses a tag's value. Its errors say how to correct it.
func parseTag(value string) (tag, error) {
	parts := strings.Split(value, ",")
	t := tag{sequence: strings.TrimSpace(parts[0])}
	if idOf(t.sequence).Base != "" {
		return t, errors.New("the tag names a derived row; name its sequence, and add reset or scope")
	}
	if t.sequence == "" || strings.Contains(t.sequence, "=") {
		return t, errors.New(`the tag does not start with a sequence's name; write seq:"NAME[,option]..."`)
	}
	seen := map[string]bool{}
	for _, part := range parts[1:] {
		if strings.TrimSpace(part) == "" {
			continue
		}
		name, arg, hasArg := strings.Cut(part, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if seen[name] {
			return t, fmt.Errorf("option %s is given twice; keep one", name)
		}
		seen[name] = true
		if err := t.setOption(name, strings.TrimSpace(arg), hasArg); err != nil {
			return t, err
		}
	}
	return t, t.check()
}

func (t *tag) setOption(name, arg string, hasArg bool) (err error) {
	flags := map[string]*bool{"string": &t.text, "cycle": &t.cycle, "nocycle": &t.noCycle, "gapless": &t.gapless, "manual": &t.manual}
	if flag := flags[name]; flag != nil {
		if hasArg {
			return fmt.Errorf("option %s takes no value; remove the = and what follows", name)
		}
		*flag = true
		return nil
	}
	switch name {
	case "code":
		t.code = arg
	case "date":
		t.dateField = arg
	case "scope":
		t.scopeField = arg
	case "format":
		t.text = true
		t.layout, err = format.Parse(arg)
	case "reset":
		if t.reset = periods[strings.ToLower(arg)]; t.reset == never {
			err = fmt.Errorf("reset=%s is no period; use daily, monthly or yearly", arg)
		}
	default:
		return fmt.Errorf("unknown option %q; use string, code, cycle, nocycle, format (with no commas), date, reset, scope, gapless or manual", name)
	}
	if arg == "" {
		return fmt.Errorf("option %s has no value; write %s=VALUE", name, name)
	}
	return err
}

// check refuses options that contradict each other.
func (t *tag) check() error {
	switch {
	case t.cycle && t.noCycle:
		return errors.New("cycle contradicts nocycle; keep one")
	case t.cycle && t.derived():
		return errors.New("a counter with reset or scope never wraps; remove cycle")
	case t.code != "" && !t.text:
		return errors.New("only a string has a code; add the string option, or remove code")
	case t.code != "" && !t.prints(format.Code):
		return errors.New("the format does not print the code; add {code}, or remove code")
	case t.scopeField == "" && t.prints(format.Scope):
		return errors.New("the format prints {scope}, but there is none; add scope=FIELD")
	case t.text && !t.prints(dateParts[:t.reset]...):
		return fmt.Errorf("the format would repeat after a reset; print %s", strings.Join([]string{"{yyyy}", "{MM}", "{dd}"}[:t.reset], " and "))
	case t.dateField != "" && t.reset == never && !t.dated():
		return errors.New("nothing uses the date; add reset, print the date, or remove date")
	}
	return nil
}

// derived reports whether the tag counts in derived rows.
func (t *tag) derived() bool { return t.reset != never || t.scopeField != "" }

func (t *tag) family() family { return family{t.sequence, t.derived()} }

// prints reports whether the field shows all of these parts.
func (t *tag) prints(kinds ...format.Kind) bool {
	if t.layout == nil {
		return t.text && format.StandardParts.Prints(kinds...)
	}
	return t.layout.Prints(kinds...)
}

// dated reports whether the field shows any part of a date.
func (t *tag) dated() bool {
	return t.prints(format.Year) || t.prints(format.Month) || t.prints(format.DayOfMonth)
}
