package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dimly/etl/fault"
)

// rejectEmptyFlags detects an unset shell variable: --at "" would load as of now, and --db "" would use the job's database.
func rejectEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Name != "search" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// suggestFlag adds the most similar flag name to an unknown-flag error.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	suggestion := fault.FindNearestName(unknown.GetSpecifiedName(), names)
	if asFormat := new(outputFormat); cmd.Flags().Lookup("format") != nil && asFormat.Set(unknown.GetSpecifiedName()) == nil {
		suggestion = "format " + asFormat.String()
	}
	if suggestion == "" {
		return err
	}
	return fault.New(fault.Usage, "%w", err).WithHint("Did you mean --%s?", suggestion)
}

// requireArgs validates positional arguments against names, of which the first requiredCount are required. A last name that ends
// in "..." may repeat.
func requireArgs(requiredCount int, names ...string) cobra.PositionalArgs {
	repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
	return func(_ *cobra.Command, args []string) error {
		if len(args) < requiredCount {
			return fmt.Errorf("missing %s", strings.TrimSuffix(strings.Join(names[len(args):requiredCount], " and "), "..."))
		}
		if len(args) > len(names) && !repeats {
			return fmt.Errorf("unexpected argument %s", fault.Quote(args[len(names)]))
		}
		return nil
	}
}
