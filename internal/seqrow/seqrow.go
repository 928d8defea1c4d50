// Package seqrow describes a row of the sequence table: its name and its settings. It has no SQL.
//
// A row is a counter, and its value is the highest number that is reserved. A sequence
// has its own row, and a derived row for each scope and period, which is created from
// the own row's settings at first use. Together they are the sequence's family.
//
// A row's floor is its value before it has given a number, and its top is the last
// number that it can give. A pass is one run through the numbers between them.
//
// [Derive] names a derived row, and [IDOf] and [Parts] read such a name. Names are
// stored, so their form never changes.
package seqrow

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// The defaults of the standard table.
const (
	DefaultCode = "00000"
	DefaultMax  = 99999999
	DefaultStep = 1000
)

// ClaimsPerPass is how many claims a row's range should last at least, so that one process cannot use it all up.
const ClaimsPerPass = 1000

// Row is one row of the sequence table.
type Row struct {
	Name, Code            string
	Value, Min, Max, Step int64
}

// Floor returns the value of a row that has given no number yet.
func (r Row) Floor() int64 { return max(r.Min, 1) - 1 }

// Span returns how many numbers one pass through the row's range has.
func (r Row) Span() int64 { return r.Max - r.Floor() }

// Derived returns the row that is created from r's settings under that name.
func (r Row) Derived(name string) Row {
	r.Name = name
	r.Value = 0
	r.Step = max(min(r.Step, r.Span()/ClaimsPerPass), 1)
	return r
}

// Validate refuses settings that can give no number.
func (r Row) Validate() error {
	switch {
	case r.Step < 1:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has step %d; set it to 1 or more", r.Step)
	case r.Max <= r.Floor():
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has min %d and max %d; set max to at least min and at least 1", r.Min, r.Max)
	}
	return nil
}

// Stored is a Row with what a claim needs to know about its storage.
type Stored struct {
	Row
	NullCode bool
	Created  bool  // the call that read it has also inserted it
	Capacity int64 // the most that the value column holds
	Err      error // a column held no integer
}

// Top returns the highest number that the row can give.
func (r Stored) Top() int64 { return min(r.Max, r.Capacity) }

// AnyHasGiven reports whether any of a sequence's rows has given a number.
func AnyHasGiven(rows map[string]Row) bool {
	for _, row := range rows {
		if row.Value > row.Floor() {
			return true
		}
	}
	return false
}

// MaxSafe is the largest integer that JavaScript reads exactly.
const MaxSafe = 1<<53 - 1

// typeEnds are the largest values of the integer types that fields and columns have.
var typeEnds = []int64{1<<7 - 1, 1<<8 - 1, 1<<15 - 1, 1<<16 - 1, 1<<23 - 1, 1<<24 - 1, 1<<31 - 1, 1<<32 - 1}

// Limits are what the fields of a sequence say about the max of its rows. A row
// does not record who chose its max, so that is told from the max itself.
type Limits struct {
	Cycle   bool  // a tag asks to wrap at any max
	Integer int64 // the most that an integer field without cycle holds; 0 if there is none
	Width   int64 // the most that the formats print, if each has a width of its own; else 0
}

// IsEnd reports whether the row's max comes from a type or a default. The user
// has not chosen to start again there, so the row must not wrap.
func (l Limits) IsEnd(row Stored) bool {
	if l.Integer > 0 && (row.Max == l.Integer || slices.Contains(typeEnds, row.Max)) {
		return true
	}
	return !l.Cycle && row.Max >= min(MaxSafe, row.Capacity)
}

// GrownMax returns the max that a row which does not wrap gets when it runs out.
// A max of all nines comes from a format, and follows when that format is widened.
func (l Limits) GrownMax(row Stored) int64 {
	if l.Width <= row.Max || strings.Trim(strconv.FormatInt(row.Max, 10), "9") != "" {
		return row.Max
	}
	return max(row.Max, min(l.Width, MaxSafe, row.Capacity))
}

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
// To every release that row is an ordinary sequence which nobody draws from: it derives from
// no other row, and List, Define, Extend and Advance carry it along unchanged.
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
