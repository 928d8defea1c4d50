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

// RowID returns id. It lets generic code find the row of any type that embeds an ID.
func (id ID) RowID() ID { return id }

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
	return ID{Name: fmt.Sprintf("%s:h=%x", FamilyPrefix(string(name)), sum[:16]), Base: sequence}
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

// FamilyPrefix returns the start of a name that is kept when the name is hashed. For a
// sequence, that is what all its rows start with. Half a character could not be stored.
func FamilyPrefix(name string) string {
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
	return IDOf(name).Base == sequence || strings.HasPrefix(name, FamilyPrefix(sequence)+":h=")
}

// Parts returns the scopes and the period that Derive was given. For a hashed name, told is false.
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

// A scrambled sequence has one more row, whose max is the fingerprint of its secret.
// To every release that is an ordinary sequence which nobody draws from: it derives
// from no other row, and List, Define, Extend and Advance carry it along unchanged.
const (
	fingerprintMark   = ":scramble=ff1" // A tag cannot name such a row, since a name in a tag has no equals sign.
	keptInFingerprint = 50
)

// FingerprintName returns the name of the row that holds a sequence's fingerprint.
func FingerprintName(sequence string) string {
	if len(sequence)+len(fingerprintMark) <= longestWhole {
		return sequence + fingerprintMark
	}
	kept := strings.ToValidUTF8(sequence[:keptInFingerprint], "")
	sum := sha256.Sum256([]byte(sequence))
	return fmt.Sprintf("%s:%x%s", kept, sum[:16], fingerprintMark)
}

// RunsOf cuts names, which are in byte order, into runs that are in that order under
// every collation too. A server that locks along its index can take a run at once.
func RunsOf(names []string) (runs [][]string) {
	start := 0
	for i := 1; i <= len(names); i++ {
		if i == len(names) || !alwaysPrecedes(names[i-1], names[i]) {
			runs = append(runs, names[start:i])
			start = i
		}
	}
	return runs
}

// alwaysPrecedes reports whether every collation puts a before b. They agree that the end
// of a name comes first, then the digits, then the letters. They disagree on punctuation,
// and those of languages also on letters.
func alwaysPrecedes(a, b string) bool {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	if i == len(b) || !isDigit(b[i]) && !isLetter(b[i]) {
		return false
	}
	return i == len(a) || isDigit(a[i]) && a[i] < b[i]
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' }
