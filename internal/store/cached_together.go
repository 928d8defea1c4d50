package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/claim"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// MostTogether is the most rows for one ClaimTogether.
const MostTogether = rowsPerStatement

// longestHold bounds the wait for a row's lock, during which the rows before it are held.
const longestHold = time.Second

var errNotTogether = errors.New("the rows could not be locked together")

// ClaimTogether claims a block from each of many derived rows, in one transaction on the
// claim pool, and returns the blocks by row. requests must be in name order.
//
// It leaves out the rows that it cannot serve, or all if one is locked or broken. Claim
// then serves each alone, or says what is wrong with it. So its only errors are those
// that another try would just repeat: a time-out, and Close.
func (t *Table) ClaimTogether(ctx context.Context, requests []Request) (map[string]claim.Block, error) {
	var won map[string]claim.Block
	err := t.keepingPlace(requests[0].KeepsPlace).run(ctx, requests[0].Cursor.Name, func(ctx context.Context, s session) (err error) {
		won, err = s.claimTogether(ctx, requests)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.ErrClosed) {
		return nil, err
	}
	return won, nil
}

// plannedClaim is a move on a row that is locked.
type plannedClaim struct {
	cursor *claim.Cursor
	row    seqrow.Stored
	move   claim.Move
	lead   time.Duration
}

func (s session) claimTogether(ctx context.Context, requests []Request) (map[string]claim.Block, error) {
	var unknown []seqrow.ID
	for _, request := range requests {
		if !request.Cursor.Known() {
			unknown = append(unknown, request.Cursor.ID)
		}
	}
	if len(unknown) > 0 { // a lock on a row that is missing would keep rivals from creating theirs
		if _, err := s.readOrDerive(ctx, unknown...); err != nil {
			return nil, err
		}
	}
	var plans []plannedClaim
	err := s.transact(ctx, func() (err error) {
		plans, err = s.raiseTogether(ctx, requests)
		return err
	})
	if err == nil {
		err = ctx.Err() // a commit whose wait for a standby was cancelled reports success
	}
	if err != nil {
		return nil, err
	}
	won := make(map[string]claim.Block, len(plans))
	for _, p := range plans {
		p.cursor.Saw(p.row)
		block := p.cursor.Won(p.move.Start+p.move.N, p.move.N)
		block.Lead = p.lead
		won[p.cursor.Name] = block
	}
	return won, nil
}

// raiseTogether locks the rows, and raises those that the claim rule lets give a block.
func (s session) raiseTogether(ctx context.Context, requests []Request) ([]plannedClaim, error) {
	ids := make([]seqrow.ID, len(requests))
	for i, request := range requests {
		ids[i] = request.Cursor.ID
	}
	brief, cancel := context.WithTimeout(ctx, min(longestHold, s.config.Timeout/2))
	defer cancel()
	rows, err := s.lock(brief, ids)
	if err != nil {
		return nil, errNotTogether
	}
	tick, err := s.tickIf(ctx, slices.ContainsFunc(requests, func(r Request) bool { return r.TimeFloor }))
	if err != nil {
		return nil, err
	}
	var plans []plannedClaim
	var changes []change
	for _, request := range requests {
		row, r := rows[request.Cursor.Name], s.ruleFor(request)
		r.Tick = tick
		m, err := r.PlanPastFloor(row)
		if err == nil {
			plans = append(plans, plannedClaim{request.Cursor, row, m, r.LeadOf(m)})
			changes = append(changes, change{row.Name, row.Value, m.Start + m.N})
		}
	}
	return plans, s.write(ctx, s.columns.Value, changes)
}
