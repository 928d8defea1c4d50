package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// AwaitLock calls attempt, which waits that long for a lock, until the lock is
// granted or ctx, which must have a deadline, is nearly over. Giving up a little
// early lets the server answer, so the connection lives on.
func AwaitLock(ctx context.Context, d dialect.Dialect, attempt func(wait time.Duration) error) error {
	for {
		deadline, _ := ctx.Deadline()
		left := time.Until(deadline)
		early := min(left/10, 100*time.Millisecond)
		left = max(left-early, 1)
		wait := min(left, cmp.Or(d.Traits().LockTurn, left))
		err := attempt(wait)
		class := d.Classify(err)
		switch {
		case !class.IsLockTimeout():
			return err
		case wait == left:
			return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		case class == dialect.Blocked: // the app's own limit, which may have ended its transaction
			return err
		}
	}
}
