package seqplugin_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

func openDB() (db *gorm.DB, closeDB func()) {
	db, err := gorm.Open(mysql.Open("user:password@/database?parseTime=true"))
	check(err)
	pool, err := db.DB()
	check(err)
	return db, func() { check(pool.Close()) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func onChristmas() time.Time { return time.Date(2026, 12, 25, 12, 0, 0, 0, time.Local) }

func Example() {
	ctx := context.Background()
	db, closeDB := openDB()
	defer closeDB()

	type Order struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
		No string `gorm:"size:32;uniqueIndex" seq:"order_no,string,code=001"`
	}

	seq := seqplugin.New()
	defer seq.Close()
	check(db.Use(seq))
	check(db.AutoMigrate(&Order{}))
	check(seq.Setup(ctx, &Order{})) // creates the sequence table and its rows

	var order Order
	check(db.Create(&order).Error) // ID 1, No "2026122500100000001"
	fmt.Println(order.ID, order.No[len("yyyyMMdd"):])
	// It prints: 1 00100000001
}

func Example_invoices() {
	db, closeDB := openDB()
	defer closeDB()

	type Invoice struct {
		ID       int64 `seq:"invoice_id"`
		TenantID int64
		No       string `seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	}

	seq := seqplugin.New(seqplugin.WithClock(onChristmas))
	defer seq.Close()
	check(db.Use(seq))
	check(db.AutoMigrate(&Invoice{}))
	check(seq.Setup(context.Background(), &Invoice{}))

	// Tenant 8 has already issued 417 invoices this year.
	check(seq.Advance(context.Background(), seqplugin.RowName("invoice", "8", "2026"), 417))

	invoices := []Invoice{{TenantID: 7}, {TenantID: 8}, {TenantID: 7}}
	check(db.Create(&invoices).Error)
	fmt.Println(invoices)
	// It prints: [{1 7 INV-2026-00001} {2 8 INV-2026-00418} {3 7 INV-2026-00002}]
}

func ExamplePlugin_Assign() {
	db, closeDB := openDB()
	defer closeDB()

	type Quote struct {
		ID int64
		No string `gorm:"<-:create" seq:"quote,format=Q{seq:4},gapless,manual"`
	}

	seq := seqplugin.New()
	defer seq.Close()
	check(db.Use(seq))
	check(db.AutoMigrate(&Quote{}))
	check(seq.Setup(context.Background(), &Quote{}))

	var quote Quote
	check(db.Create(&quote).Error)
	for range 2 { // a double click
		check(db.Transaction(func(tx *gorm.DB) error { return seq.Assign(tx, &quote) }))
		fmt.Println(quote.No)
	}
	// It prints:
	// Q0001
	// Q0001
}

func ExampleAllocator_NextN() {
	ctx := context.Background()
	db, closeDB := openDB()
	defer closeDB()

	seq := seqplugin.New()
	defer seq.Close()
	check(db.Use(seq))
	check(seq.Setup(ctx))
	check(seq.Define(ctx, seqplugin.Sequence{Name: "pickup", Min: 10, Max: 99, Value: 97}))

	fmt.Println(seq.NextN(ctx, "pickup", 4))
	// It prints: [98 99 10 11] <nil>
}

func ExampleNewAllocator() {
	ctx := context.Background()
	db, err := sql.Open("mysql", "user:password@/database")
	check(err)
	defer db.Close()

	seq, err := seqplugin.NewAllocator(db)
	check(err)
	defer seq.Close()
	check(seq.Define(ctx, seqplugin.Sequence{Name: "event_id", Max: 1<<53 - 1}))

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
