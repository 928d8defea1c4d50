package seqrow

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Row names are stored, so nothing about their form may ever change.
const (
	longestWhole = 100 // a longer derived name is hashed
	keptOfHashed = 65
)

const maxName = 4096 // bytes

// CheckName refuses a name that no table could hold.
func CheckName(name string) error {
	if len(name) > maxName {
		return fault.Sequence(fault.ErrInvalidSequence, name[:40]+"...", "has a name of %d bytes; keep it to %d", len(name), maxName)
	}
	return nil
}

// ID names a row. Base is the sequence that a derived row takes its settings
// from, and is empty for any other row.
type ID struct{ Name, Base string }

// Sequence returns the name of the sequence that the row belongs to.
func (id ID) Sequence() string { return cmp.Or(id.Base, id.Name) }

// NamesOf returns the names of the rows.
func NamesOf(ids []ID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.Name
	}
	return names
}

// Derive returns the row that counts for some scopes and a period of a sequence.
// With neither, that is the sequence's own row.
func Derive(sequence string, scopes []string, period string) ID {
	if len(scopes) == 0 && period == "" {
		return ID{Name: sequence}
	}
	name := append(make([]byte, 0, longestWhole), sequence...)
	separator := ":s="
	for _, scope := range scopes {
		name = append(name, separator...)
		name = appendEscaped(name, scope)
		separator = "+"
	}
	if period != "" {
		name = append(append(name, ":p="...), period...)
	}
	if len(name) <= longestWhole {
		return ID{Name: string(name), Base: sequence}
	}
	sum := sha256.Sum256(name)
	return ID{Name: fmt.Sprintf("%s:h=%x", keptOf(string(name)), sum[:16]), Base: sequence}
}

// appendEscaped keeps only the bytes that no collation merges with another.
func appendEscaped(name []byte, scope string) []byte {
	const hex = "0123456789abcdef"
	for _, b := range []byte(scope) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			name = append(name, b)
		} else {
			name = append(name, '%', hex[b>>4], hex[b&15])
		}
	}
	return name
}

// keptOf returns what a hashed name keeps. Half a character could not be stored.
func keptOf(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), keptOfHashed)], "")
}

var derivedMark = regexp.MustCompile(`(:[sp]?)?:h=|:[sp]=`)

// IDOf tells from a name whether its row is derived, and from which sequence.
func IDOf(name string) ID {
	if at := derivedMark.FindStringIndex(name[:min(len(name), maxName)]); at != nil {
		return ID{Name: name, Base: name[:at[0]]}
	}
	return ID{Name: name}
}

// DerivesFrom reports whether the named row is derived from the sequence.
func DerivesFrom(name, sequence string) bool {
	return IDOf(name).Base == sequence || strings.HasPrefix(name, keptOf(sequence)+":h=")
}

// Parts is Derive backwards. A hashed name does not tell its parts.
func Parts(name string) (scopes []string, period string, told bool) {
	if strings.Contains(name, ":h=") {
		return nil, "", false
	}
	name, period, _ = strings.Cut(name, ":p=")
	if _, list, scoped := strings.Cut(name, ":s="); scoped {
		for escaped := range strings.SplitSeq(list, "+") {
			scope, err := url.PathUnescape(escaped)
			if err != nil {
				return nil, "", false
			}
			scopes = append(scopes, scope)
		}
	}
	return scopes, period, true
}

// FamilyPrefix returns what the names of a sequence's rows all start with.
func FamilyPrefix(sequence string) string { return keptOf(sequence) }
