package format

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"
)

// This file is the format-preserving cipher FF1 of NIST SP 800-38G, on AES.
//
// FF1 turns a string of numerals into another of the same length and radix. For one
// key and one tweak it is a permutation, so two strings never give the same result.
// A tweak is public text that selects another permutation under the same key.
//
// The cipher splits the string into two halves, and in each of ten rounds adds to one
// half a keyed hash of the other. Here each half must fit a uint64, so no big
// integers are needed.
//
// Step numbers and one-letter names are those of the standard's algorithm 7.

// The limits on a string. Callers must keep to them.
const (
	MaxLength = 20        // numerals
	MaxRadix  = 64        // so that half a string has at most 60 bits
	minDomain = 1_000_000 // strings of that length and radix, as the standard asks
)

const rounds = 10

// Cipher is FF1 with one key. It is safe for concurrent use.
type Cipher struct{ aes cipher.Block }

// NewCipher returns the cipher for an AES key of 16, 24 or 32 bytes.
func NewCipher(key []byte) (*Cipher, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return &Cipher{aes: block}, nil
}

// Encrypt permutes the numerals in place. Each is a value below radix, and the most
// significant comes first.
func (c *Cipher) Encrypt(numerals []byte, radix int, tweak string) {
	n := c.newNetwork(len(numerals), radix, tweak)
	defer n.release()
	left, right := numerals[:len(numerals)/2], numerals[len(numerals)/2:]
	a, b := n.join(left), n.join(right)
	for round := range rounds {
		modulus := n.moduli[round%2]
		sum := a + n.hash(round, b)
		if sum >= modulus {
			sum -= modulus
		}
		a, b = b, sum
	}
	split(left, a, radix)
	split(right, b, radix)
}

// Decrypt undoes Encrypt, in place.
func (c *Cipher) Decrypt(numerals []byte, radix int, tweak string) {
	n := c.newNetwork(len(numerals), radix, tweak)
	defer n.release()
	left, right := numerals[:len(numerals)/2], numerals[len(numerals)/2:]
	a, b := n.join(left), n.join(right)
	for round := rounds - 1; round >= 0; round-- {
		modulus := n.moduli[round%2]
		difference := b + modulus - n.hash(round, a)
		if difference >= modulus {
			difference -= modulus
		}
		a, b = difference, a
	}
	split(left, a, radix)
	split(right, b, radix)
}

// network is what the rounds of one call share.
type network struct {
	aes       cipher.Block
	radix     uint64
	moduli    [2]uint64 // how many values the left and the right half have
	halfBytes int       // b

	// A round's hash is the CBC-MAC of P and Q, in which only the last block changes.
	// start is the input of that block's encryption, with zeros for what changes.
	start [aes.BlockSize]byte
	block [aes.BlockSize]byte
}

// networks saves an allocation in each call. A buffer that is passed to a cipher.Block
// cannot stay on the stack.
var networks = sync.Pool{New: func() any { return new(network) }}

func (c *Cipher) newNetwork(length, radix int, tweak string) *network {
	u := length / 2
	moduli := [2]uint64{power(radix, u), power(radix, length-u)}
	if length > MaxLength || radix > MaxRadix || float64(moduli[0])*float64(moduli[1]) < minDomain {
		panic(fmt.Sprintf("format: %d numerals of radix %d are outside the limits", length, radix))
	}
	n := networks.Get().(*network)
	n.aes, n.radix, n.moduli = c.aes, uint64(radix), moduli
	n.halfBytes = (bits.Len64(moduli[1]-1) + 7) / 8

	// Step 5: P.
	n.start = [aes.BlockSize]byte{1, 2, 1, 0, 0, byte(radix), rounds, byte(u)}
	binary.BigEndian.PutUint32(n.start[8:], uint32(length))
	binary.BigEndian.PutUint32(n.start[12:], uint32(len(tweak)))

	// Step 6.i: Q is the tweak, zeros up to a whole number of blocks, the round and a half.
	for size := len(tweak) + 1 + n.halfBytes; size > 0; size -= aes.BlockSize {
		n.aes.Encrypt(n.start[:], n.start[:])
		taken := min(len(tweak), aes.BlockSize)
		for i := range taken {
			n.start[i] ^= tweak[i]
		}
		tweak = tweak[taken:]
	}
	return n
}

func (n *network) release() {
	*n = network{}
	networks.Put(n)
}

// hash is steps 6.i to 6.iv: it returns y, modulo the size of the half that the round changes.
func (n *network) hash(round int, half uint64) uint64 {
	high := binary.BigEndian.Uint64(n.start[:8])
	low := binary.BigEndian.Uint64(n.start[8:]) ^ half
	if n.halfBytes == 8 { // the round's byte stands just before the half
		high ^= uint64(round)
	} else {
		low ^= uint64(round) << (8 * n.halfBytes)
	}
	binary.BigEndian.PutUint64(n.block[:8], high)
	binary.BigEndian.PutUint64(n.block[8:], low)
	n.aes.Encrypt(n.block[:], n.block[:])

	// y is the first d bytes: 8 for a half of up to 4 bytes, and otherwise 12.
	modulus := n.moduli[round%2]
	if n.halfBytes <= 4 {
		return binary.BigEndian.Uint64(n.block[:8]) % modulus
	}
	return bits.Rem64(uint64(binary.BigEndian.Uint32(n.block[:4])), binary.BigEndian.Uint64(n.block[4:12]), modulus)
}

// join returns the number that the numerals spell.
func (n *network) join(numerals []byte) (value uint64) {
	for _, numeral := range numerals {
		value = value*n.radix + uint64(numeral)
	}
	return value
}

func power(radix, exponent int) uint64 {
	result := uint64(1)
	for range exponent {
		result *= uint64(radix)
	}
	return result
}
