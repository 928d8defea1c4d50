// Package prelude is what a fragment of Go in the manual may use without
// declaring it. A page's own type replaces the one of the same name here.
package prelude

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/seqotel"
)

type Order struct {
	ID int64
	No string
}

type Invoice struct {
	ID       int64
	TenantID int64
	No       string
	IssuedAt time.Time
}

type User struct {
	gorm.Model
	Name string
}

type Rule struct {
	RuleID int32
}

var (
	ctx    context.Context
	db, tx *gorm.DB
	seq    *seqplugin.Plugin
	sqlDB  *sql.DB
	dsn    string
	tenant int64
	typed  string
	err    error
	t      *testing.T
	check  func(error)

	order    Order
	orders   []Order
	invoice  Invoice
	invoices []Invoice
	user     User

	errBackdated error
)
