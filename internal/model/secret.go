package model

import (
	"crypto/sha256"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/ff1"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const shortestSecret = 16 // bytes

// NewCipher returns the cipher that scrambles codes under a secret. It keeps no copy of that.
func NewCipher(secret []byte) (*ff1.Cipher, error) {
	if len(secret) < shortestSecret {
		return nil, fmt.Errorf("%w: WithSecret got %d bytes, so its codes could be guessed; pass at least %d random bytes",
			fault.ErrInvalidSequence, len(secret), shortestSecret)
	}
	key := sha256.Sum256(secret)
	return ff1.New(key[:])
}

// bindCoding gives a scrambled field the plugin's cipher, which may be nil.
func (f *Field) bindCoding(cipher *ff1.Cipher) error {
	coding := f.Tag.Coding
	if coding.Scramble && cipher == nil {
		return fault.Sequence(fault.ErrInvalidSequence, f.Sequence,
			"is scrambled in %s, but the plugin has no secret; pass WithSecret to New", f.Label)
	}
	if !coding.IsPlain() && f.Limit("") == 0 {
		return fault.Tag(f.Label, fmt.Errorf("its size of %d is too short for any code; raise it, or narrow the format", f.size))
	}
	f.cipher = cipher
	return nil
}

// Fingerprint stands for the secret of a scrambled field in the sequence table. It is a
// 1 and then the nine-digit code of 0 in the fingerprint's own row, so it tells no more
// than any code does, and fits a 32-bit column. This is a stored form.
func (f *Field) Fingerprint() int64 {
	digits := make([]byte, 9)
	f.cipher.Encrypt(digits, 10, seqrow.FingerprintName(f.Sequence))
	fingerprint := int64(1)
	for _, digit := range digits {
		fingerprint = fingerprint*10 + int64(digit)
	}
	return fingerprint
}
