package bench

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// BenchmarkPrintCode prints ord_ and eight characters, with no database.
func BenchmarkPrintCode(b *testing.B) {
	plain, err := format.Parse("ord_{seq:8}")
	require.NoError(b, err)
	scrambled, err := plain.Coded(format.Coding{Alphabet: format.AlphabetNamed("base32"), Scramble: true})
	require.NoError(b, err)
	cipher, err := format.NewCipher(make([]byte, 32))
	require.NoError(b, err)
	printing := func(layout format.Layout) work {
		values := format.Values{Cipher: cipher, Row: "order_code"}
		return each(func() {
			values.Number = values.Number%99_999_999 + 1
			lastText = layout.Print(values)
		})
	}
	compare(b, 1000, printing(scrambled), peer{"plain", printing(plain)}, peer{"random", each(func() { lastText = randomCode() })})
	reportAllocs(b, "allocations", printing(scrambled))
}

// randomCode is the cheapest code of the same shape from crypto/rand. It may repeat.
func randomCode() string {
	code := []byte("ord_--------")
	_, _ = rand.Read(code[4:]) // it never fails
	for i := 4; i < len(code); i++ {
		code[i] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"[code[i]%32]
	}
	return string(code)
}

type (
	scrambledCode struct {
		ID   int64
		Code string `gorm:"size:16" seq:"scrambled,format=ord_{seq:8},alphabet=base32,scramble"`
	}
	plainCode struct {
		ID   int64
		Code string `gorm:"size:16" seq:"plain,format=ord_{seq:8}"`
	}
	indexedScrambledCode struct {
		ID   int64
		Code string `gorm:"size:16;uniqueIndex" seq:"scrambled,format=ord_{seq:8},alphabet=base32,scramble"`
	}
	indexedPlainCode struct {
		ID   int64
		Code string `gorm:"size:16;uniqueIndex" seq:"plain,format=ord_{seq:8}"`
	}
)

// BenchmarkCreateCodes also runs with a unique index, which takes values out of order more slowly.
func BenchmarkCreateCodes(b *testing.B) {
	db, seq := openPlain(b, testdb.New(b).DSN()), seqplugin.New(seqplugin.WithSecret([]byte(rand.Text())))
	require.NoError(b, db.Use(seq))
	b.Cleanup(func() { require.NoError(b, seq.Close()) })
	models := []any{&scrambledCode{}, &plainCode{}, &indexedScrambledCode{}, &indexedPlainCode{}}
	require.NoError(b, db.AutoMigrate(models...))
	require.NoError(b, seq.Setup(ctx, models...))
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, "-records"), func(b *testing.B) {
			compare(b, 1, creatingCopies(db, size, scrambledCode{}), peer{"plain", creatingCopies(db, size, plainCode{})})
		})
	}
	b.Run("1000-records-indexed", func(b *testing.B) {
		compare(b, 1, creatingCopies(db, 1000, indexedScrambledCode{}), peer{"plain", creatingCopies(db, 1000, indexedPlainCode{})})
	})
}
