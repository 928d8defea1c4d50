package model

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

const shortestSecret = 16 // bytes

// NewCipher returns the cipher that scrambles codes under a secret. It keeps no copy of that.
func NewCipher(secret []byte) (*format.Cipher, error) {
	if len(secret) < shortestSecret {
		return nil, fmt.Errorf("%w: WithSecret got %d bytes, so its codes could be guessed; pass at least %d random bytes",
			fault.ErrInvalidSequence, len(secret), shortestSecret)
	}
	key := sha256.Sum256(secret)
	return format.NewCipher(key[:])
}

// bindCoding gives a scrambled field the plugin's cipher, which may be nil.
func (f *Field) bindCoding(cipher *format.Cipher) error {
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

// A fingerprint is a 1 and then nine digits, so that it fits a 32-bit column.
const fingerprintBase = 1_000_000_000

// Fingerprint stands for the secret and the scheme of a scrambled field in the sequence
// table. Its nine digits are the code of the scheme in the fingerprint's own row, so it
// tells no more than any code does. This is a stored form.
func (f *Field) Fingerprint() int64 {
	return fingerprintBase + f.permute(int64(f.Tag.Scheme()), f.cipher.Encrypt)
}

// SharesSecretWith reports whether a fingerprint is that of the field's secret, under any
// scheme. One in a thousand other secrets passes too, so it serves only to word an error.
func (f *Field) SharesSecretWith(fingerprint int64) bool {
	return tag.Scheme(f.permute(fingerprint, f.cipher.Decrypt)) < tag.SchemeLimit
}

// permute passes the last nine digits of n through the cipher, as the fingerprint's row selects it.
func (f *Field) permute(n int64, direction func(numerals []byte, radix int, tweak string)) (result int64) {
	digits := make([]byte, 9)
	for i := range slices.Backward(digits) {
		digits[i] = byte(n % 10)
		n /= 10
	}
	direction(digits, 10, seqrow.FingerprintName(f.Sequence))
	for _, digit := range digits {
		result = result*10 + int64(digit)
	}
	return result
}
