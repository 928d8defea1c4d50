package counter

import "context"

// Inlined is Next in a form small enough for the compiler to copy into the
// app's own loop, which saves a fifth of its time. Pass PastMark as slow: a call
// through a parameter counts for less in the inlining budget than a direct one.
func (c *Counter) Inlined(ctx context.Context, slow func(context.Context, *Counter, *segment, int64) (int64, error)) (n int64, err error) {
	s := c.open.Load()
	if n = s.taken.Add(1); n > s.mark.Load() {
		n, err = slow(ctx, c, s, n)
		return n, err
	}
	return s.before + n, nil
}

// PastMark is the slow path of Inlined.
func PastMark(ctx context.Context, c *Counter, s *segment, nth int64) (int64, error) {
	n, _, err := c.nextPastMark(ctx, s, nth)
	return n, err
}
