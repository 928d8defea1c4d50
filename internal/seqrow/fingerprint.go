package seqrow

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// A scrambled sequence has one more row, whose max is the fingerprint of its secret.
// To every release that is an ordinary sequence which nobody draws from: it derives
// from no other row, and List, Define, Extend and Advance carry it along unchanged.
const (
	fingerprintMark   = ":scramble=ff1" // no tag can name it, for its equals sign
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
