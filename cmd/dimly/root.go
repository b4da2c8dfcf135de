package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui"
)

func newRootCommand(c *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "dimly [SOURCE, JOB or DB]",
		Short: "Load files and queries into slowly changing dimensions (SCD)",
		Long: `dimly loads slowly changing dimensions (SCD type 1 and type 2), in SQLite or on
Spark, from CSV, Excel, Parquet, JSON, change feeds and database queries.

With no command it opens the workbench, where you map a source, preview a load
and browse the versions. The commands run the same job files headless.

Exit status: 0 done, 1 failure, 2 bad usage or job, 3 data refused.`,
		Example: `  dimly demo
  dimly init stores_2024-12-23.csv > job.yaml
  dimly load job.yaml --at 2024-12-23
  dimly load job.yaml stores_2024-12-30.csv --at 2024-12-30
  dimly history job.yaml 101`,
		Version:                    getVersion(),
		Args:                       validateRootArgs,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			var options tui.Options
			if len(args) > 0 {
				options.Path = args[0]
			}
			return openWorkbench(cmd.Context(), c, options)
		},
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetVersionTemplate("dimly {{.Version}}\n")
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	root.SetFlagErrorFunc(suggestFlag)

	addCommandGroup(root, "Start:", newDemoCommand(c), newInitCommand(c), newImportCommand(c), newDedupeCommand(c))
	addCommandGroup(root, "Change a dimension:", newLoadCommand(c), newRunCommand(c), newUndoCommand(c), newRebuildCommand(c), newRetractCommand(c), newResetCommand(c))
	addCommandGroup(root, "Read a dimension:", newShowCommand(c), newHistoryCommand(c), newDiffCommand(c), newChangesCommand(c),
		newLookupCommand(c), newLoadsCommand(c), newCheckCommand(c), newSQLCommand(c), newQueryCommand(c))
	return root
}

func addCommandGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		addCompletions(cmd)
		root.AddCommand(cmd)
	}
}

func openWorkbench(ctx context.Context, c *console, options tui.Options) error {
	if !c.isStdinTerminal || !c.isStdoutTerminal {
		return fault.New(fault.Usage, "the workbench needs a terminal").
			WithHint("In a script or a pipe, use the headless commands: init, load, show and others. See `dimly --help`.")
	}
	if dir, err := os.UserConfigDir(); err == nil {
		options.ConfigDirectory = filepath.Join(dir, "dimly")
	}
	// Closing the terminal window must also remove the temporary files.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	if err := tui.Run(ctx, options); ctx.Err() == nil {
		return err
	}
	return nil // a signal is a normal way to quit, and completed loads are kept
}

// validateRootArgs distinguishes a mistyped command from a path for the workbench.
func validateRootArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	location := job.ExpandVariables(args[0])
	if strings.HasPrefix(location, "hive") && job.IsAddress(location) {
		return newAddressError()
	}
	if err := job.CheckSourceLocation(location); err != nil {
		return err
	}
	if _, err := os.Stat(location); err == nil || job.IsAddress(location) || etl.IsPattern(location) {
		if len(args) > 1 && filepath.Ext(args[0]) == filepath.Ext(args[1]) {
			return fault.New(fault.Usage, "the workbench opens one source").WithHint("Put a pattern in quotes, as in dimly 'stores_*.csv'.")
		}
		return requireArgs(0, "FILE")(cmd, args)
	}
	unknown := fault.New(fault.Usage, "no command or file is named %s", fault.Quote(args[0]))
	if suggestion := cmd.SuggestionsFor(args[0]); len(suggestion) > 0 {
		return unknown.WithHint("Did you mean %s?", strings.Join(suggestion, " or "))
	}
	return unknown.WithHint("See `dimly --help`.")
}

// getVersion returns the module version from the build info: a tag, or a commit's date and hash.
func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
