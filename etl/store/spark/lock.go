package spark

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strconv"
	"time"

	"dimly/etl/fault"
)

const (
	heartbeatInterval = 6 * time.Second
	leaseDuration     = 30 * time.Second // the lock expires after this long without a heartbeat

	holderKey    = "dimly.holder"
	heartbeatKey = "dimly.beat"
)

// errLocked is the cause of the error that a second writer gets.
var errLocked = errors.New("another writer has the dimension")

// lock is a view that only one writer can create. Its holder increments a heartbeat counter in the view's properties, so
// another writer can detect a killed holder without comparing clocks.
type lock struct {
	viewName, holderID string
	isTakenOver        bool // from a holder whose lease had expired
	stopHeartbeat      context.CancelFunc
	heartbeatDone      chan struct{}
}

func acquireLock(ctx context.Context, c *conn, tableLayout *layout, onWait func()) (*lock, error) {
	l := &lock{viewName: tableLayout.qualifyName(tableLayout.getLockName()), holderID: rand.Text(), heartbeatDone: make(chan struct{})}
	heartbeatConn, err := openConn(ctx, tableLayout.Job) // heartbeats need their own session, since a statement blocks c
	if err != nil {
		return nil, err
	}
	if err := l.createView(ctx, c, onWait); err != nil {
		heartbeatConn.close()
		if errors.Is(err, errLocked) {
			err = fault.New(fault.Failure, "another load, undo or reset is writing %s", tableLayout.Job.Table).WithLocation(tableLayout.Job.Database, 0).WithCause(errLocked).
				WithHint("Nothing was written. Try again when it has ended.")
		}
		return nil, err
	}
	ctx, l.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	go l.runHeartbeat(ctx, heartbeatConn)
	return l, nil
}

func (l *lock) createView(ctx context.Context, c *conn, onWait func()) error {
	// Cancelling this statement could create a lock that is never released.
	create := func() error {
		err := c.execStatement(context.WithoutCancel(ctx), "CREATE VIEW "+l.viewName+" TBLPROPERTIES ("+formatProperty(holderKey, l.holderID)+") AS SELECT 1 AS locked")
		if hasErrorClass(err, "TABLE_OR_VIEW_ALREADY_EXISTS") {
			return errLocked
		}
		return err
	}
	if err := create(); !errors.Is(err, errLocked) {
		return err
	}
	onWait()
	if err := l.waitForExpiry(ctx, c); err != nil {
		return err
	}
	if err := c.execStatement(ctx, "DROP VIEW IF EXISTS "+l.viewName); err != nil {
		return err
	}
	l.isTakenOver = true
	return create()
}

// waitForExpiry returns nil once the lock's properties have been unchanged for leaseDuration.
func (l *lock) waitForExpiry(ctx context.Context, c *conn) error {
	var first map[string]string
	for deadline := time.Now().Add(leaseDuration); ; {
		isExpired := time.Now().After(deadline)
		current, err := c.readProperties(ctx, l.viewName)
		if first == nil {
			first = current
		}
		switch {
		case err != nil && !hasErrorClass(err, "TABLE_OR_VIEW_NOT_FOUND"):
			return err
		case err != nil || !maps.Equal(first, current):
			return errLocked
		case current[holderKey] == "":
			return fault.New(fault.Usage, "dimly needs the name %s for its lock, but something else has it", l.viewName).WithLocation(c.address, 0).WithSetting("table")
		case isExpired:
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(heartbeatInterval / 3):
		}
	}
}

// runHeartbeat updates the heartbeat until ctx ends, and then drops the lock if l still holds it.
func (l *lock) runHeartbeat(ctx context.Context, c *conn) {
	defer close(l.heartbeatDone)
	defer c.close()
	// Calls continue for up to leaseDuration after a release, so that no heartbeat executes after it.
	callCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(leaseDuration, cancel) })
	for heartbeatCount := 0; ; heartbeatCount++ {
		select {
		case <-time.After(heartbeatInterval):
			// A failed heartbeat matters only if the lock is then taken over, which checkHolder detects.
			_ = c.execStatement(callCtx, "ALTER VIEW "+l.viewName+" SET TBLPROPERTIES ("+formatProperty(heartbeatKey, strconv.Itoa(heartbeatCount))+")")
		case <-ctx.Done():
			if l.checkHolder(callCtx, c) == nil {
				_ = c.execStatement(callCtx, "DROP VIEW "+l.viewName) // on failure, the next writer waits for the lease to expire
			}
			return
		}
	}
}

// checkHolder fails if another writer has taken the lock over.
func (l *lock) checkHolder(ctx context.Context, c *conn) error {
	properties, err := c.readProperties(ctx, l.viewName)
	if err != nil && !hasErrorClass(err, "TABLE_OR_VIEW_NOT_FOUND") || properties[holderKey] == l.holderID {
		return err
	}
	return fault.New(fault.Failure, "another writer took the lock after this one's lease expired").WithLocation(c.address, 0).WithCause(errLocked).
		WithHint("Nothing was written. Try again when it has ended.")
}

func (l *lock) release() {
	l.stopHeartbeat()
	<-l.heartbeatDone
}
