// Command dimly loads files and query results into slowly changing dimensions, in a terminal workbench or headless.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"dimly/etl/fault"
)

func main() {
	// Turn a closed pipe into a write error, so that temporary files are removed and remaining loads run.
	signal.Ignore(syscall.SIGPIPE)

	// A large load's heap is mostly pointer-free tables, so frequent garbage collection is cheap. The ballast is never written,
	// so it uses no physical memory, and it avoids most collections in a small load.
	var ballast []byte
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
		ballast = make([]byte, 24<<20)
	}

	cobra.EnableCommandSorting = false // help lists the commands in workflow order

	ctx, cancel := context.WithCancel(context.Background())
	signals, caught := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		caught <- <-signals
		signal.Stop(signals) // a second signal terminates the process immediately
		cancel()
	}()

	status := runCommandLine(ctx, newConsole(), os.Args[1:])
	runtime.KeepAlive(ballast)
	if status != 0 && ctx.Err() != nil {
		raiseSignal(<-caught)
	}
	os.Exit(status)
}

// raiseSignal terminates the process with sig. After a normal exit, a shell loop would continue with the next file.
func raiseSignal(sig os.Signal) {
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(sig) == nil {
		time.Sleep(200 * time.Millisecond) // the signal may be delivered to another thread
	}
}

func runCommandLine(ctx context.Context, c *console, args []string) int {
	root := newRootCommand(c)
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := rejectEmptyFlags(cmd)
		parsed = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || isClosedPipe(err) {
		return 0
	}
	switch {
	case ctx.Err() != nil:
		err = buildInterruptError(err)
	case !parsed:
		err = buildUsageError(cmd, err)
	}
	c.printError(err)
	return int(fault.GetKind(err))
}

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

// buildInterruptError replaces the error of a cancelled command, and preserves the progress of earlier loads.
func buildInterruptError(err error) error {
	if partial, ok := errors.AsType[*partialError](err); ok {
		return &partialError{fault.New(fault.Failure, "interrupted; nothing of this load was written"), partial.progressNote}
	}
	return fault.New(fault.Failure, "interrupted; nothing was written")
}

func buildUsageError(cmd *cobra.Command, err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return err
	}
	return fault.New(fault.Usage, "%w", err).WithDetails("usage: "+cmd.UseLine()).WithHint("See `%s --help`.", cmd.CommandPath())
}
