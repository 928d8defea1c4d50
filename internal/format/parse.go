package format

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxWidth = 64

var namedParts = map[string]part{
	"yyyy":       {kind: Year, width: 4},
	"yy":         {kind: Year, width: 2},
	"fy":         {kind: FiscalStart, width: 4},
	"fy:2":       {kind: FiscalStart, width: 2},
	"fyend":      {kind: FiscalEnd, width: 4},
	"fyend:2":    {kind: FiscalEnd, width: 2},
	"MM":         {kind: Month, width: 2},
	"dd":         {kind: DayOfMonth, width: 2},
	"code":       {kind: Code},
	"scope":      {kind: Scope},
	"seq":        {kind: sequence},
	"check:luhn": {kind: checkDigit, width: 1},
}

// Parse parses a format. Its errors say how to correct it.
func Parse(format string) (Layout, error) {
	var layout Layout
	var fields []string
	for rest := format; rest != ""; {
		text, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(text, "}") || opened != closed {
			return nil, errors.New("the format has an unmatched brace; write parts as in INV-{yyyy}-{seq:5}")
		}
		if text != "" {
			layout = append(layout, part{text: text})
		}
		if opened {
			p, err := parsePart(name)
			if err != nil {
				return nil, err
			}
			if p.kind == field {
				if !slices.Contains(fields, p.text) {
					fields = append(fields, p.text)
				}
				p.index = slices.Index(fields, p.text)
			}
			layout = append(layout, p)
		}
		rest = after
	}
	if err := layout.check(); err != nil {
		return nil, err
	}
	return layout, nil
}

func parsePart(name string) (part, error) {
	name = strings.ReplaceAll(name, " ", "")
	if p, ok := namedParts[name]; ok {
		return p, nil
	}
	if fieldName, ok := strings.CutPrefix(name, "."); ok {
		if !IsName(fieldName) {
			return part{}, fmt.Errorf("{%s} names no field or method; write one name, as in {.Branch}", name)
		}
		return part{kind: field, text: fieldName}, nil
	}
	digits, ok := strings.CutPrefix(name, "seq:")
	if !ok {
		return part{}, fmt.Errorf("the format has no part {%s}; use {yyyy} {yy} {MM} {dd} {fy} {fy:2} {fyend} {fyend:2} "+
			"{code} {scope} {.Name} {seq} {seq:N} {seq:N+} or {check:luhn}", name)
	}
	digits, grows := strings.CutSuffix(digits, "+")
	width, err := strconv.Atoi(digits)
	if err != nil || width < 1 || width > maxWidth {
		return part{}, fmt.Errorf("{%s} has no valid width; use 1 to %d digits", name, maxWidth)
	}
	return part{kind: sequence, width: width, grows: grows}, nil
}

// IsName reports whether s could be the name of a field or a method.
func IsName(s string) bool {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return s != ""
}
