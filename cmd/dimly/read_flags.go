package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl/fault"
	"dimly/etl/job"
)

const sourceFlagPrefix = "source-"

// addReadFlags registers the read options for a file that no job describes. Each flag is named after its source setting,
// with the prefix source- if cmd already has a flag of that name.
func addReadFlags(cmd *cobra.Command, readOptions *job.Source) {
	flags := cmd.Flags()
	getUnusedName := func(name string) string {
		if flags.Lookup(name) != nil {
			return sourceFlagPrefix + name
		}
		return name
	}
	flags.StringVar((*string)(&readOptions.Format), getUnusedName("format"), "", "the source's `FORMAT`, such as canal-json or debezium-json")
	flags.StringVar(&readOptions.Sheet, "sheet", "", "the workbook's sheet, by `NAME`")
	flags.StringVar(&readOptions.Query, "query", "", "the `SQL` query that reads a source database")
	flags.StringVar(&readOptions.Table, getUnusedName("table"), "", "the `TABLE` of a source database or a change feed")
	flags.StringVar(&readOptions.Encoding, "encoding", "", "the file's encoding by `NAME`, such as windows-1252")
	flags.StringVar(&readOptions.Delimiter, "delimiter", "", "the `CHARACTER` between cells")
	flags.StringVar(&readOptions.DecimalMark, "decimal", "", "the decimal `MARK`: . or ,")
	flags.StringVar(&readOptions.DateFormat, "date-format", "", "the dates' `LAYOUT`, such as DD/MM/YYYY")
	flags.Var(headerRowFlag{readOptions}, "header-row", "the header's `LINE`, or none")
	flags.StringSliceVar(&readOptions.Columns, "columns", nil, "with --header-row none, the columns' `NAMES`, separated by commas")
	flags.StringVar(&readOptions.Quote, "quote", "", "the `CHARACTER` around quoted cells, or none")
	flags.StringVar(&readOptions.Escape, "escape", "", "the escape `CHARACTER`, such as \\")
	flags.StringSliceVar(&readOptions.NullValues, "null-values", nil, "the `CELLS` that mean NULL, separated by commas")
	flags.StringVar(&readOptions.CommentPrefix, "comment", "", "skip the lines that start with `PREFIX`")
	flags.IntVar(&readOptions.FooterRowCount, "footer-rows", 0, "skip this `NUMBER` of lines at the end")
	flags.BoolVar(&readOptions.AllowsShortRows, "short-rows", false, "accept rows that leave off trailing empty cells")
}

type headerRowFlag struct{ source *job.Source }

func (f headerRowFlag) Set(text string) error { return f.source.SetHeaderRow(text) }
func (f headerRowFlag) String() string        { return f.source.FormatHeaderRow() }
func (headerRowFlag) Type() string            { return "string" }

// rewriteHintForFlag replaces the job setting in the hint of err with the equivalent flag of addReadFlags.
func rewriteHintForFlag(cmd *cobra.Command, err error) error {
	faultErr, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	flagName := strings.ReplaceAll(faultErr.Setting, "_", "-")
	flag := cmp.Or(cmd.Flags().Lookup(sourceFlagPrefix+flagName), cmd.Flags().Lookup(flagName))
	if flag == nil || flagName == "table" && !strings.Contains(faultErr.Hint, "under source") { // the job's own table
		return err
	}
	setting, name := faultErr.Setting, "--"+flag.Name
	replacements := []string{"set " + setting + ": true under source", "add " + name, setting + " under source", name, "Correct " + setting, "Correct " + name}
	if flag.Changed {
		replacements = append(replacements, "The job has "+setting+":", "You gave "+name, "the setting", "the flag")
	} else {
		replacements = append(replacements, "Correct the setting,", "Give this file's with "+name+",", "Correct the setting or", "Give this file's with "+name+", or correct")
	}
	faultErr.Hint = strings.NewReplacer(replacements...).Replace(faultErr.Hint)
	if !strings.Contains(faultErr.Hint, name) {
		faultErr.Message = name + ": " + faultErr.Message
	}
	return faultErr
}
