package bench

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type parsedInvoice struct {
	ID       int64
	TenantID int64
	Standard string `gorm:"size:40" seq:"parsed_standard,string"`
	No       string `gorm:"size:40" seq:"parsed_no,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID"`
	Code     string `gorm:"size:40" seq:"parsed_code,format=ord_{seq:8}{check:luhn},alphabet=base20,scramble"`
}

// BenchmarkParse reads strings as they were printed and as people retype them. Its peer
// is a regular expression that reads only the invoice number, exactly as it was printed.
func BenchmarkParse(b *testing.B) {
	db, seq := openPlain(b, testdb.New(b).DSN()), seqplugin.New(seqplugin.WithSecret([]byte("0123456789abcdef")))
	require.NoError(b, db.Use(seq))
	b.Cleanup(func() { require.NoError(b, seq.Close()) })
	invoice := &parsedInvoice{TenantID: 7}
	require.NoError(b, db.AutoMigrate(invoice))
	require.NoError(b, seq.Setup(b.Context(), invoice))
	require.NoError(b, db.Create(invoice).Error)

	pattern := regexp.MustCompile(`^INV-(\d{4})-(\d{5})$`)
	byHand := each(func() {
		_, err := strconv.ParseInt(pattern.FindStringSubmatch(invoice.No)[2], 10, 64)
		check(err)
	})
	for _, c := range []struct{ name, field, text string }{
		{"printed", "No", invoice.No},
		{"retyped", "No", "inv " + invoice.No[4:8] + " 1"},
		{"standard", "Standard", invoice.Standard},
		{"scrambled", "Code", invoice.Code},
		{"scrambled_retyped", "Code", strings.ToLower(invoice.Code[4:8] + " " + invoice.Code[8:])},
	} {
		b.Run(c.name, func(b *testing.B) {
			parse := each(func() {
				_, _, err := seq.Parse(invoice, c.field, c.text)
				check(err)
			})
			compare(b, 1000, parse, peer{"regexp", byHand})
			reportAllocs(b, "allocations", parse)
		})
	}
}
