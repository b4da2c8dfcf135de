// Package task runs slow operations and all I/O outside Update and View. Replies are delivered on the program's goroutine,
// and the reply of a superseded task is discarded.
package task

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/report"
)

// Runner owns the running tasks, and the files and databases that they have opened.
type Runner struct {
	ctx              context.Context
	cancel           context.CancelFunc
	runningLock      sync.RWMutex // read-locked by each running task, so that Close can wait for all of them
	visibleExecutors []*Executor

	mutex     sync.Mutex
	resources map[io.Closer]struct{}
}

// NewRunner returns a runner whose tasks are cancelled with ctx.
func NewRunner(ctx context.Context) *Runner {
	ctx, stop := context.WithCancel(ctx)
	return &Runner{ctx: ctx, cancel: stop, resources: map[io.Closer]struct{}{}}
}

// Executor runs one task at a time: starting another cancels the first and discards its reply.
type Executor struct {
	runner           *Runner
	label            string
	currentExecution *execution
}

type execution struct {
	cancel      context.CancelFunc
	isCancelled bool
	progress    atomic.Pointer[report.Progress]
}

// NewExecutor returns an idle executor. If label is not empty, its task is visible in the status line and ctrl+c cancels it.
func (r *Runner) NewExecutor(label string) *Executor { return &Executor{runner: r, label: label} }

// ReplyMsg is the message that delivers the result of a task. The root model calls it.
type ReplyMsg func() tea.Cmd

// Context is the context of a task, with progress reporting.
type Context struct {
	context.Context
	execution *execution
}

// ReportProgress stores p for the next frame.
func (c Context) ReportProgress(p report.Progress) { c.execution.progress.Store(&p) }

// NewInlineContext returns a context for an operation that is fast enough to run synchronously.
func NewInlineContext() Context { return Context{context.Background(), &execution{}} }

// Start runs work in the background, and then calls done with its result unless the task was superseded. work must not
// access the model. A result that is an io.Closer stays open until ReleaseResource.
func Start[T any](e *Executor, work func(Context) (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	e.Abort()
	r := e.runner
	ctx, cancel := context.WithCancel(r.ctx)
	current := &execution{cancel: cancel}
	e.currentExecution = current
	if e.label != "" {
		r.visibleExecutors = append(r.visibleExecutors, e)
	}
	return func() tea.Msg {
		r.runningLock.RLock()
		defer r.runningLock.RUnlock()
		result, err := runWithRecover(Context{ctx, current}, work)
		var resource io.Closer
		if closer, ok := any(result).(io.Closer); ok && err == nil {
			resource = closer
			r.TrackResource(closer)
		}
		return ReplyMsg(func() tea.Cmd {
			if e.currentExecution != current {
				return r.ReleaseResource(resource)
			}
			e.Abort()
			return done(result, err)
		})
	}
}

// StartAndApply is like Start, for a callback that starts no further task.
func StartAndApply[T any](e *Executor, work func(Context) (T, error), apply func(T, error)) tea.Cmd {
	return Start(e, work, func(result T, err error) tea.Cmd {
		apply(result, err)
		return nil
	})
}

// runWithRecover converts a panic in work into an error, so that no input file can cause the loss of unsaved edits.
func runWithRecover[T any](ctx Context, work func(Context) (T, error)) (result T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	if err := ctx.Err(); err != nil {
		return result, err
	}
	return work(ctx)
}

// Abort cancels the executor's task and discards its reply.
func (e *Executor) Abort() {
	if e.currentExecution != nil {
		e.currentExecution.cancel()
		e.currentExecution = nil
		e.runner.visibleExecutors = slices.DeleteFunc(e.runner.visibleExecutors, func(other *Executor) bool { return other == e })
	}
}

// CancelVisibleTasks cancels all visible tasks, and reports whether any was not cancelled already. Their replies are still
// delivered, because a load may have committed first.
func (r *Runner) CancelVisibleTasks() (cancelledAny bool) {
	for _, e := range r.visibleExecutors {
		e.currentExecution.cancel()
		cancelledAny, e.currentExecution.isCancelled = cancelledAny || !e.currentExecution.isCancelled, true
	}
	return cancelledAny
}

// IsBusy reports whether the executor has a pending reply.
func (e *Executor) IsBusy() bool { return e.currentExecution != nil }

// GetLabel returns the description of the executor's task.
func (e *Executor) GetLabel() string { return e.label }

// GetProgress returns the progress that the running task last reported.
func (e *Executor) GetProgress() report.Progress {
	if e.currentExecution != nil {
		if p := e.currentExecution.progress.Load(); p != nil {
			return *p
		}
	}
	return report.Progress{}
}

// GetLatestVisibleExecutor returns the executor of the visible task that started last, or nil if none is running.
func (r *Runner) GetLatestVisibleExecutor() *Executor {
	if len(r.visibleExecutors) == 0 {
		return nil
	}
	return r.visibleExecutors[len(r.visibleExecutors)-1]
}

// TrackResource keeps c open until ReleaseResource or Close.
func (r *Runner) TrackResource(c io.Closer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.resources[c] = struct{}{}
}

// ReleaseResource returns a command that closes c. It ignores nil, and a resource that is already released.
func (r *Runner) ReleaseResource(c io.Closer) tea.Cmd {
	return func() tea.Msg {
		r.runningLock.RLock()
		defer r.runningLock.RUnlock()
		r.mutex.Lock()
		_, isTracked := r.resources[c]
		delete(r.resources, c)
		r.mutex.Unlock()
		if isTracked {
			_ = c.Close() // resources are read-only, so no data is lost
		}
		return nil
	}
}

// Close cancels all tasks, waits for them, and closes the remaining resources.
func (r *Runner) Close() {
	r.cancel()
	r.runningLock.Lock()
	defer r.runningLock.Unlock()
	for c := range r.resources {
		_ = c.Close()
	}
	clear(r.resources)
}
