package seqplugin

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/seqplugin/seqplugin/internal/store"
)

// RowName returns the name of the row that counts for one scope and period of
// the sequence name: NAME[:s=SCOPE][:p=PERIOD]. The scope is the field's text,
// with integers in decimal, and the period is 2026, 202612 or 20261225. An
// empty part is left out.
//
// Such a row is created on first use, from the settings of row name.
func RowName(name, scope, period string) string {
	// These names are stored, so nothing here may ever change.
	const (
		longest = 100
		kept    = 65
	)
	row := []byte(name)
	if scope != "" {
		row = append(row, ":s="...)
	}
	for _, b := range []byte(scope) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			row = append(row, b)
		} else {
			row = fmt.Appendf(row, "%%%02x", b) // so that no collation merges two scopes
		}
	}
	if period != "" {
		row = append(append(row, ":p="...), period...)
	}
	if len(row) <= longest || len(row) == len(name) {
		return string(row)
	}
	sum := sha256.Sum256(row)
	// Half a character could not be stored.
	return fmt.Sprintf("%s:h=%x", strings.ToValidUTF8(string(row[:kept]), ""), sum[:16])
}

var derivedMark = regexp.MustCompile(`(:[sp]?)?:h=|:[sp]=`)

// idOf tells from a name whether its row is derived, and from which sequence.
func idOf(name string) store.ID {
	if at := derivedMark.FindStringIndex(name); at != nil {
		return store.ID{Name: name, Base: name[:at[0]]}
	}
	return store.ID{Name: name}
}
