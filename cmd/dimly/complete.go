package main

import (
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/job"
)

// addCompletions registers shell completions for the JOB argument and the flags of cmd. An error yields no candidates.
func addCompletions(cmd *cobra.Command) {
	if strings.HasPrefix(cmd.Use, cmd.Name()+" JOB") {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			switch {
			case len(args) == 0:
				return []string{"yaml", "yml", "db", "sqlite", "sqlite3"}, cobra.ShellCompDirectiveFilterFileExt
			case strings.Contains(cmd.Use, "FILE"):
				return nil, cobra.ShellCompDirectiveDefault
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
	completeWith := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	var sourceFormats []string
	for _, format := range job.ListFormats() {
		sourceFormats = append(sourceFormats, string(format))
	}
	completions := map[string]cobra.CompletionFunc{
		"source-format": completeWith(sourceFormats...),
		"at":            completeWith("now"),
		"format":        completeWith(string(formatTable), string(formatCSV), string(formatJSON)),
		"encoding":      completeWith("utf-8", "windows-1252", "windows-1250", "windows-1251", "utf-16le", "shift_jis", "gb18030"),
		"delimiter":     completeWith("comma", "semicolon", "tab", "pipe", "space"),
		"date-format":   completeWith("DD/MM/YYYY", "MM/DD/YYYY", "DD.MM.YYYY"),
		"table":         completeTables,
		"label":         completeColumns,
		"take":          completeColumns,
	}
	if cmd.Name() == "init" { // it prints no rows, so its flags describe the source
		completions["format"], completions["table"] = completions["source-format"], cobra.NoFileCompletions
	}
	for name, complete := range completions {
		if cmd.Flags().Lookup(name) != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
		}
	}
}

func completeTables(_ *cobra.Command, args []string, _ string) (tables []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 && etl.IsDatabase(args[0]) {
		tables, _ = etl.ListTables(args[0])
	}
	return sanitizeTexts(tables), cobra.ShellCompDirectiveNoFileComp
}

func completeColumns(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		if j, err := job.Read(args[0]); err == nil {
			names = display.ListColumnNames(j.Fields)
		}
	}
	return sanitizeTexts(names), cobra.ShellCompDirectiveNoFileComp
}
