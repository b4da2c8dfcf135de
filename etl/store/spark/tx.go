package spark

import (
	"context"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/store"
)

// Store implements store.Store.
type Store struct{}

// GetCapabilities implements store.Store.
func (Store) GetCapabilities() store.Capabilities { return store.Capabilities{} }

// Begin implements store.Store. It only connects: each dimension has a lock of its own.
func (Store) Begin(ctx context.Context, j *job.Job, mode store.Mode, onWait func()) (store.Tx, error) {
	if err := j.Validate(); err != nil {
		return nil, err
	}
	c, err := openConn(ctx, j)
	if err != nil {
		return nil, err
	}
	return &transaction{conn: c, mode: mode, onWait: onWait}, nil
}

// transaction implements store.Tx. Switching a view is the only atomic write, so it can write one dimension.
type transaction struct {
	conn       *conn
	mode       store.Mode
	onWait     func()
	dimensions []*dimension
}

// OpenDimension implements store.Tx. In the two writing modes it takes the dimension's lock.
func (tx *transaction) OpenDimension(ctx context.Context, j *job.Job) (store.Dimension, error) {
	server, invalid := j.ParseSparkAddress()
	switch {
	case invalid != nil:
		return nil, invalid
	case j.Database != tx.conn.address:
		return nil, store.NewOtherDatabaseError(j.Database, tx.conn.address)
	case len(tx.dimensions) > 0 && tx.mode != store.ModeRead: // a plan's temporary views have fixed names
		return nil, fault.New(fault.Usage, "on Spark, a transaction can write only one table").WithLocation(j.Database, 0)
	}
	s := &dimension{conn: tx.conn, layout: &layout{Job: j.Clone(), schemaName: server.Schema}}
	tx.dimensions = append(tx.dimensions, s)
	switch err := s.lockAndReadManifest(ctx, tx.mode, tx.onWait); {
	case hasErrorClass(err, "SCHEMA_NOT_FOUND"):
		return nil, fault.New(fault.Usage, "the server has no schema %s", server.Schema).WithLocation(j.Database, 0).WithSetting("database").WithHint("Create it, or name another.")
	case err != nil:
		return nil, err
	case s.currentTable == "" && tx.mode != store.ModePreview && tx.mode != store.ModeLoad:
		return nil, fault.New(fault.Usage, "there is no table %s", fault.Quote(j.Table)).WithLocation(j.Database, 0).WithCause(store.ErrNotLoaded).WithHint("Load a file first.")
	}
	return s, nil
}

// Commit implements store.Tx.
func (tx *transaction) Commit(ctx context.Context) error {
	for _, s := range tx.dimensions {
		if s.pendingCommit != nil && s.lock != nil {
			return s.pendingCommit(ctx)
		}
	}
	return nil
}

// Close implements store.Tx. It drops the tables of an uncommitted write, and releases the lock.
func (tx *transaction) Close() {
	for _, s := range tx.dimensions {
		for _, table := range []string{s.stagedTable, s.planTable} {
			if table != "" {
				s.runCleanup(context.Background(), func(ctx context.Context) error { return s.dropOwnTable(ctx, table) })
			}
		}
		if s.lock != nil {
			s.lock.release()
		}
	}
	tx.conn.close()
}

// TranslateError implements store.Tx. The connection has already translated its errors.
func (*transaction) TranslateError(err error) error { return err }
