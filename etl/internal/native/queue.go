package native

import (
	"sync/atomic"

	"dimly/etl/value"
)

// statementQueue runs a connection's statements on another goroutine, in FIFO order.
type statementQueue struct {
	conn                        *Conn
	currentBatch                *statementBatch
	pendingBatches, freeBatches chan *statementBatch
	lastBatchDone               chan struct{}         // closed when every sent batch has run
	firstError                  atomic.Pointer[error] // no statement runs after it
}

type statementBatch struct {
	statements  []queuedStatement
	args        []byte
	doneChannel chan struct{}
}

type queuedStatement struct {
	sql           string
	argsEndOffset int          // end offset in statementBatch.args
	result        *QueryResult // nil to discard the rows
}

// QueryResult receives the rows of a queued query.
type QueryResult struct {
	Rows         [][]value.Value
	readyChannel chan struct{} // nil if the query ran synchronously
}

func (r *QueryResult) appendRow(s *Statement) error {
	if r != nil {
		r.Rows = append(r.Rows, s.ReadValues())
	}
	return nil
}

// StartQueue starts the statement goroutine, unless it is running. Call CloseQueue before Close.
func (c *Conn) StartQueue() {
	if c.queue != nil {
		return
	}
	const maxPendingBatches = 16 // freeBatches has capacity for these, the running batch and the current one
	q := &statementQueue{
		conn: c, pendingBatches: make(chan *statementBatch, maxPendingBatches), freeBatches: make(chan *statementBatch, maxPendingBatches+2), lastBatchDone: make(chan struct{}),
	}
	close(q.lastBatchDone)
	q.startBatch()
	c.queue = q
	go func() {
		for next := range q.pendingBatches {
			q.runBatch(next)
		}
	}()
}

// CloseQueue runs the remaining statements, stops the goroutine, and returns the first error.
func (c *Conn) CloseQueue() error {
	q := c.queue
	if q == nil {
		return nil
	}
	c.queue = nil
	defer close(q.pendingBatches)
	return q.drain()
}

// Enqueue queues a statement, or runs it immediately if StartQueue has not been called. The error may be that of an
// earlier statement. The Enqueue methods must not be called from a Query callback.
func (c *Conn) Enqueue(sql string, args ...value.Value) error {
	return c.enqueue(sql, c.encodeArgs(args), nil)
}

// EnqueueEncoded is Enqueue for args that value.Append has encoded.
func (c *Conn) EnqueueEncoded(sql string, args []byte) error { return c.enqueue(sql, args, nil) }

// EnqueueQuery is Enqueue for a query. Call AwaitResult before reading result.
func (c *Conn) EnqueueQuery(sql string, args []value.Value, result *QueryResult) error {
	return c.enqueue(sql, c.encodeArgs(args), result)
}

func (c *Conn) enqueue(sql string, args []byte, result *QueryResult) error {
	const maxStatements, maxBytes = 64, 64 << 10
	q := c.queue
	if q == nil {
		return c.runStatement(sql, args, result.appendRow)
	}
	batch := q.currentBatch
	batch.args = append(batch.args, args...)
	batch.statements = append(batch.statements, queuedStatement{sql, len(batch.args), result})
	if result != nil {
		result.readyChannel = batch.doneChannel
	}
	if len(batch.statements) == maxStatements || len(batch.args) >= maxBytes {
		q.sendBatch()
	}
	return q.getFirstError()
}

// AwaitResult blocks until result has its rows.
func (c *Conn) AwaitResult(result *QueryResult) error {
	switch q := c.queue; {
	case q == nil || result.readyChannel == nil:
		return nil
	case result.readyChannel == q.currentBatch.doneChannel:
		return q.drain()
	default:
		<-result.readyChannel
		return q.getFirstError()
	}
}

func (q *statementQueue) sendBatch() {
	q.lastBatchDone = q.currentBatch.doneChannel
	q.pendingBatches <- q.currentBatch
	q.startBatch()
}

func (q *statementQueue) startBatch() {
	select {
	case q.currentBatch = <-q.freeBatches:
	default:
		q.currentBatch = &statementBatch{}
	}
	q.currentBatch.doneChannel = make(chan struct{})
}

// drain waits for the sent batches. It runs the current batch itself, which is faster than waking the goroutine.
func (q *statementQueue) drain() error {
	<-q.lastBatchDone
	if len(q.currentBatch.statements) > 0 {
		q.runBatch(q.currentBatch)
		q.startBatch()
	}
	return q.getFirstError()
}

func (q *statementQueue) runBatch(batch *statementBatch) {
	start := 0
	for _, next := range batch.statements {
		if q.getFirstError() != nil {
			break
		}
		if err := q.conn.runStatement(next.sql, batch.args[start:next.argsEndOffset], next.result.appendRow); err != nil {
			q.firstError.Store(new(err))
		}
		start = next.argsEndOffset
	}
	done := batch.doneChannel
	batch.statements, batch.args = batch.statements[:0], batch.args[:0]
	q.freeBatches <- batch
	close(done)
}

func (q *statementQueue) getFirstError() error {
	if err := q.firstError.Load(); err != nil {
		return *err
	}
	return nil
}
