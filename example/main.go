// Example creates orders whose ID and number come from a sequence.
//
//	go run ./example    # on embedded SQLite
//	go run ./example -dsn 'user:password@/database'    # on MySQL
//	go run ./example -dsn 'postgres://user:password@localhost/database'
//
// It creates the tables t_sequence and example_orders if they are missing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/example/internal/connect"
)

// Order gets both numbers when it is created.
type Order struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false" seq:"example_order_id"`
	No   string `gorm:"size:32;uniqueIndex"  seq:"example_order_no,string,code=001"`
	Item string
}

// TableName keeps the example away from a real orders table.
func (Order) TableName() string { return "example_orders" }

func main() {
	dsn := flag.String("dsn", os.Getenv("SEQPLUGIN_DSN"), "MySQL or PostgreSQL DSN; without one, SQLite in memory")
	flag.Parse()
	if err := run(context.Background(), *dsn, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dsn string, out io.Writer) error {
	conns := 8
	if dsn == "" {
		fmt.Fprintln(out, "On embedded SQLite, where nothing is cached and a rollback returns its numbers; blocks need a server (make demo).")
		conns = 1 // each connection would be a database of its own
	}
	db, err := gorm.Open(connect.To(dsn), &gorm.Config{Logger: logger.Default.LogMode(logger.Error)})
	if err != nil {
		return err
	}
	pool, err := db.DB()
	if err != nil {
		return err
	}
	defer pool.Close()
	pool.SetMaxOpenConns(conns)

	seq := seqplugin.New()
	if err := db.Use(seq); err != nil {
		return err
	}
	defer seq.Close()
	if err := db.AutoMigrate(&Order{}); err != nil {
		return err
	}
	if err := seq.Setup(ctx, &Order{}); err != nil {
		return err
	}

	orders := []Order{{Item: "tea"}, {Item: "cups"}}
	if err := db.Create(&orders).Error; err != nil {
		return err
	}
	for _, order := range orders {
		fmt.Fprintf(out, "created      ID %d  No %s\n", order.ID, order.No)
	}
	if err := rollBack(db, out); err != nil {
		return err
	}
	if err := writeConcurrently(db, out); err != nil {
		return err
	}
	for _, s := range seq.Stats() {
		fmt.Fprintf(out, "claims for %s: %d\n", s.Name, s.Claims)
	}
	return nil
}

// rollBack shows that on a server a number is not reused, even if its record was never stored.
func rollBack(db *gorm.DB, out io.Writer) error {
	errCancelled := errors.New("cancelled")
	cancelled, next := Order{Item: "cake"}, Order{Item: "jam"}
	err := db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Create(&cancelled).Error; err != nil {
			return err
		}
		return errCancelled
	})
	if !errors.Is(err, errCancelled) {
		return err
	}
	if err := db.Create(&next).Error; err != nil {
		return err
	}
	fmt.Fprintf(out, "rolled back  ID %d  No %s\n", cancelled.ID, cancelled.No)
	fmt.Fprintf(out, "created      ID %d  No %s\n", next.ID, next.No)
	return nil
}

func writeConcurrently(db *gorm.DB, out io.Writer) error {
	const writers, each = 8, 250
	orders, errs := make([]Order, writers*each), make([]error, writers)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := 0; i < each && errs[w] == nil; i++ {
				errs[w] = db.Create(&orders[w*each+i]).Error
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	ids, numbers := map[int64]bool{}, map[string]bool{}
	for _, order := range orders {
		ids[order.ID], numbers[order.No] = true, true
	}
	fmt.Fprintf(out, "%d writers created %d orders: %d distinct IDs, %d distinct numbers\n", writers, len(orders), len(ids), len(numbers))
	return nil
}
