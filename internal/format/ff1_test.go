package format_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

const nistKey = "2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94"

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	decoded, err := hex.DecodeString(text)
	require.NoError(t, err)
	return decoded
}

func numeralsOf(text string) []byte {
	var numerals []byte
	for _, c := range text {
		numerals = append(numerals, byte(strings.IndexRune("0123456789abcdefghijklmnopqrstuvwxyz", c)))
	}
	return numerals
}

func TestAgreesWithTheNineSamplesOfNIST(t *testing.T) {
	inputs := []struct {
		radix       int
		tweak, text string
	}{
		{10, "", "0123456789"},
		{10, "39383736353433323130", "0123456789"},
		{36, "3737373770717273373737", "0123456789abcdefghi"},
	}
	for keyBytes, results := range map[int][]string{
		16: {"2433477484", "6124200773", "a9tv40mll9kdu509eum"},
		24: {"2830668132", "2496655549", "xbj3kv35jrawxv32ysr"},
		32: {"6657667009", "1001623463", "xs8a0azh2avyalyzuwd"},
	} {
		c, err := format.NewCipher(fromHex(t, nistKey)[:keyBytes])
		require.NoError(t, err)
		for i, in := range inputs {
			numerals, tweak := numeralsOf(in.text), string(fromHex(t, in.tweak))
			c.Encrypt(numerals, in.radix, tweak)
			require.Equal(t, numeralsOf(results[i]), numerals)
			c.Decrypt(numerals, in.radix, tweak)
			require.Equal(t, numeralsOf(in.text), numerals)
		}
	}
}

// The samples have no long tweak, no radix that is a power of two, and no half of 8 bytes.
func TestAgreesWithTheStandardsOwnStepsAtEverySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := fromHex(t, nistKey)
	c, err := format.NewCipher(key)
	require.NoError(t, err)
	block, err := aes.NewCipher(key)
	require.NoError(t, err)
	randomBelow := func(limit, length int) []byte {
		values := make([]byte, length)
		for i := range values {
			values[i] = byte(random.IntN(limit))
		}
		return values
	}
	for radix, shortest := range map[int]int{2: 20, 10: 6, 32: 4, 36: 4, 62: 4, format.MaxRadix: 4} {
		for length := shortest; length <= format.MaxLength; length++ {
			for tweakBytes := range 40 {
				plain, tweak := randomBelow(radix, length), randomBelow(256, tweakBytes)
				numerals := slices.Clone(plain)
				c.Encrypt(numerals, radix, string(tweak))
				require.Equal(t, encryptByTheBook(block, plain, radix, tweak), numerals, "radix %d, tweak %x", radix, tweak)
				c.Decrypt(numerals, radix, string(tweak))
				require.Equal(t, plain, numerals)
			}
		}
	}
}

// encryptByTheBook is algorithm 7 step by step, with big integers and no shortcut.
func encryptByTheBook(block cipher.Block, x []byte, radix int, tweak []byte) []byte {
	base := big.NewInt(int64(radix))
	power := func(m int) *big.Int { return new(big.Int).Exp(base, big.NewInt(int64(m)), nil) }
	num := func(numerals []byte) *big.Int {
		value := new(big.Int)
		for _, numeral := range numerals {
			value.Mul(value, base).Add(value, big.NewInt(int64(numeral)))
		}
		return value
	}
	u := len(x) / 2
	v := len(x) - u
	left, right := x[:u], x[u:]
	b := (new(big.Int).Sub(power(v), big.NewInt(1)).BitLen() + 7) / 8
	d := 4*((b+3)/4) + 4
	p := []byte{1, 2, 1, 0, 0, byte(radix), 10, byte(u)}
	p = binary.BigEndian.AppendUint32(p, uint32(len(x)))
	p = binary.BigEndian.AppendUint32(p, uint32(len(tweak)))
	for i := range 10 {
		padding := make([]byte, (-len(tweak)-b-1)&15)
		message := slices.Concat(p, tweak, padding, []byte{byte(i)}, num(right).FillBytes(make([]byte, b)))
		cipher.NewCBCEncrypter(block, make([]byte, 16)).CryptBlocks(message, message)
		y := new(big.Int).SetBytes(message[len(message)-16:][:d])
		m := []int{u, v}[i%2]
		c := y.Add(y, num(left)).Mod(y, power(m))
		numerals := make([]byte, m)
		for j := m - 1; j >= 0; j-- {
			_, numeral := c.DivMod(c, base, new(big.Int))
			numerals[j] = byte(numeral.Int64())
		}
		left, right = right, numerals
	}
	return slices.Concat(left, right)
}

func TestWhatIsOutsideTheLimitsIsRefused(t *testing.T) {
	_, err := format.NewCipher(make([]byte, 15))
	require.Error(t, err)

	c, err := format.NewCipher(make([]byte, 16))
	require.NoError(t, err)
	require.Panics(t, func() { c.Encrypt(make([]byte, 5), 10, "") })
	require.Panics(t, func() { c.Encrypt(make([]byte, format.MaxLength+1), 10, "") })
	require.Panics(t, func() { c.Decrypt(make([]byte, 8), format.MaxRadix+1, "") })
}
