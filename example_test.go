package seqplugin_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// These examples need a database, so go test only compiles them here. The tests
// in tests/manual run each on a server and on SQLite, and check what it prints.

func openDB() *gorm.DB {
	db, err := gorm.Open(mysql.Open("user:password@/database?parseTime=true"))
	check(err)
	return db
}

// start opens a database with a plugin, and makes the models' tables and sequences.
func start(models ...any) (*gorm.DB, *seqplugin.Plugin) {
	db, seq := openDB(), seqplugin.New(seqplugin.WithClock(onChristmas), seqplugin.WithSecret([]byte("0123456789abcdef")))
	check(db.Use(seq))
	check(db.AutoMigrate(models...))
	check(seq.Setup(context.Background(), models...))
	return db, seq
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func onChristmas() time.Time { return time.Date(2026, 12, 25, 12, 0, 0, 0, time.Local) }

func Example() {
	type Order struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
		No string `gorm:"size:32;uniqueIndex" seq:"order_no,format=SO-{seq:6},gapless"`
	}

	db, seq := openDB(), seqplugin.New()
	defer seq.Close()
	check(db.Use(seq))
	check(db.AutoMigrate(&Order{}))
	check(seq.Setup(context.Background(), &Order{})) // creates the sequence table and its rows

	orders := make([]Order, 2)
	check(db.Create(&orders).Error)
	fmt.Println(orders[0].No, orders[1].No)
	// It prints: SO-000001 SO-000002
}

func Example_invoices() {
	type Invoice struct {
		ID       int64  `seq:"invoice_id"`
		TenantID int64  `gorm:"uniqueIndex:tenant_no"`
		No       string `gorm:"size:32;uniqueIndex:tenant_no" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	}
	db, seq := start(&Invoice{})
	defer seq.Close()

	invoices := []Invoice{{TenantID: 7}, {TenantID: 8}, {TenantID: 7}}
	check(db.Create(&invoices).Error)
	fmt.Println(invoices)
	// It prints: [{1 7 INV-2026-00001} {2 8 INV-2026-00001} {3 7 INV-2026-00002}]
}

func ExampleWithTag() {
	type User struct{ gorm.Model }
	db := openDB()
	check(db.AutoMigrate(&User{}))
	check(db.Create(&User{gorm.Model{ID: 41}}).Error) // stored before the plugin came

	seq := seqplugin.New(seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable"))
	defer seq.Close()
	check(db.Use(seq))

	var user User
	check(db.Create(&user).Error)
	fmt.Println(user.ID, seq.Stats()[0].Name)
	// It prints: 42 users.id
}

func ExamplePlugin_Setup() {
	type Ticket struct {
		ID int64
		No string `gorm:"size:16;uniqueIndex" seq:"ticket,format=T-{seq:5}"`
	}
	db, seq := openDB(), seqplugin.New()
	defer seq.Close()
	check(db.AutoMigrate(&Ticket{}))
	check(db.Create(&Ticket{No: "T-00417"}).Error) // stored before the plugin came

	check(db.Use(seq))
	check(seq.Setup(context.Background(), &Ticket{}))

	var ticket Ticket
	check(db.Create(&ticket).Error)
	fmt.Println(ticket.No)
	// It prints: T-00418
}

func ExampleAllocator_Next() {
	ctx := context.Background()
	_, seq := start()
	defer seq.Close()
	check(seq.Define(ctx, seqplugin.Sequence{Name: "parcel", Code: "888", Max: 999_999}))

	fmt.Println(seq.Next(ctx, "parcel"))
	fmt.Println(seq.NextString(ctx, "parcel"))
	_, err := seq.Next(ctx, "parcle")
	fmt.Println(errors.Is(err, seqplugin.ErrNotFound))
	// It prints:
	// 1 <nil>
	// 20261225888000002 <nil>
	// true
}

func ExampleAllocator_NextN() {
	ctx := context.Background()
	_, seq := start()
	defer seq.Close()
	check(seq.Define(ctx, seqplugin.Sequence{Name: "pickup", Min: 10, Max: 99, Value: 97}))

	fmt.Println(seq.NextN(ctx, "pickup", 4))
	// It prints: [98 99 10 11] <nil>
}

func ExamplePlugin_NextGapless() {
	db, seq := start()
	defer seq.Close()
	check(seq.Define(context.Background(), seqplugin.Sequence{Name: "receipt"}))

	for _, outcome := range []error{errors.New("the card was declined"), nil} {
		err := db.Transaction(func(tx *gorm.DB) error {
			n, err := seq.NextGapless(tx, "receipt")
			fmt.Print(n, " ")
			return errors.Join(err, outcome)
		})
		fmt.Println(err)
	}
	// It prints:
	// 1 the card was declined
	// 1 <nil>
}

func ExamplePlugin_Assign() {
	type Quote struct {
		ID int64
		No *string `gorm:"size:16;uniqueIndex" seq:"quote,format=Q{seq:4},gapless,manual"`
	}
	db, seq := start(&Quote{})
	defer seq.Close()

	var quote Quote
	check(db.Create(&quote).Error)
	for range 2 { // a double click
		check(db.Transaction(func(tx *gorm.DB) error { return seq.Assign(tx, &quote) }))
		fmt.Println(*quote.No)
	}
	// It prints:
	// Q0001
	// Q0001
}

func ExamplePlugin_Peek() {
	type Bill struct {
		ID     int64
		Branch string
		No     string `gorm:"size:32;uniqueIndex" seq:"bill,format={.Branch}/{fy:2}-{fyend:2}/{seq:4+},scope=Branch,reset=yearly,fiscal=4,gapless"`
	}
	db, seq := start(&Bill{})
	defer seq.Close()

	bill := Bill{Branch: "BLR"}
	fmt.Println(seq.Peek(db, &bill, "No"))
	check(db.Create(&bill).Error)
	fmt.Println(bill.No)
	// It prints:
	// BLR/26-27/0001 <nil>
	// BLR/26-27/0001
}

func ExamplePlugin_SetNext() {
	type Order struct {
		ID       int64
		TenantID int64  `gorm:"uniqueIndex:tenant_no"`
		No       string `gorm:"size:32;uniqueIndex:tenant_no" seq:"order_no,format=#{seq},scope=TenantID,start=1001,gapless"`
	}
	db, seq := start(&Order{})
	defer seq.Close()
	check(seq.SetNext(db, &Order{TenantID: 8}, "No", 8201))

	orders := []Order{{TenantID: 7}, {TenantID: 8}}
	check(db.Create(&orders).Error)
	fmt.Println(orders[0].No, orders[1].No)
	// It prints: #1001 #8201
}

func ExamplePlugin_Parse() {
	type Order struct {
		ID   int64
		Code string `gorm:"size:16;uniqueIndex" seq:"order_code,format=ord_{seq:8},alphabet=base32,scramble"`
	}
	db, seq := start(&Order{}) // with WithSecret
	defer seq.Close()

	var order Order
	check(db.Create(&order).Error)
	fmt.Println(order.Code)
	fmt.Println(seq.Parse(&Order{}, "Code", " ORD_ovff8hzj"))
	// It prints:
	// ord_0VFF8HZJ
	// 1 ord_0VFF8HZJ <nil>
}

func ExampleAllocator_Advance() {
	type Invoice struct {
		ID       int64
		TenantID int64  `gorm:"uniqueIndex:tenant_no"`
		No       string `gorm:"size:32;uniqueIndex:tenant_no" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	}
	db, seq := start(&Invoice{})
	defer seq.Close()

	// Another system has issued 417 invoices for this tenant this year.
	invoice := Invoice{TenantID: 8}
	row, err := seq.RowNameOf(&invoice, "No")
	check(err)
	check(seq.Advance(context.Background(), row, 417))

	check(db.Create(&invoice).Error)
	fmt.Println(row, invoice.No)
	// It prints: invoice:s=8:p=2026 INV-2026-00418
}

func ExampleAllocator_Extend() {
	ctx := context.Background()
	type Locker struct {
		ID int64 `seq:"locker_id"`
	}
	db, seq := start()
	defer seq.Close()
	check(db.AutoMigrate(&Locker{}))
	check(seq.Define(ctx, seqplugin.Sequence{Name: "locker_id", Value: 99, Max: 99}))

	var locker Locker
	fmt.Println(errors.Is(db.Create(&locker).Error, seqplugin.ErrExhausted))
	check(seq.Extend(ctx, "locker_id", 999))
	check(db.Create(&locker).Error)
	fmt.Println(locker.ID)
	// It prints:
	// true
	// 100
}

func ExamplePlugin_Sync() {
	type Invoice struct {
		ID int64
		No string `gorm:"size:32;uniqueIndex" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,gapless"`
	}
	db, seq := start(&Invoice{})
	defer seq.Close()

	imported := []Invoice{{No: "INV-2025-00950"}, {No: "INV-2026-00417"}}
	check(db.Clauses(seqplugin.AllowPreset()).Create(&imported).Error)
	check(seq.Sync(db, &Invoice{}))

	var invoice Invoice
	check(db.Create(&invoice).Error)
	fmt.Println(invoice.No)
	// It prints: INV-2026-00418
}

func ExamplePlugin_Audit() {
	type Invoice struct {
		ID int64
		No string `gorm:"size:32;uniqueIndex" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,gapless"`
	}
	db, seq := start(&Invoice{})
	defer seq.Close()
	check(db.Create(make([]Invoice, 5)).Error)
	check(db.Delete(&Invoice{}, []int{2, 3}).Error)

	reports, err := seq.Audit(db, &Invoice{})
	check(err)
	for _, report := range reports {
		fmt.Println(report.Row, report.OK(), report.Missing)
	}
	// It prints: invoice:p=2026 false [[2 3]]
}

func ExampleNewAllocator() {
	ctx := context.Background()
	db, err := sql.Open("mysql", "user:password@/database")
	check(err)
	defer db.Close()

	seq, err := seqplugin.NewAllocator(db)
	check(err)
	defer seq.Close()
	check(seq.CreateTable(ctx))
	check(seq.Define(ctx, seqplugin.Sequence{Name: "event_id"}))

	ids := seq.Counter("event_id")
	for range 3 {
		id, err := ids.Next(ctx)
		check(err)
		fmt.Println(id)
	}
	// It prints:
	// 1
	// 2
	// 3
}

func ExampleRowName() {
	fmt.Println(seqplugin.RowName("invoice", "7", "2026"))
	fmt.Println(seqplugin.RowName("invoice", "Acme", ""))
	// Output:
	// invoice:s=7:p=2026
	// invoice:s=%41cme
}
