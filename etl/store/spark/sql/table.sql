{{/* The table behind the view, and the expressions that the other files share.

Only the view has the user's column names, since ORC reads a column with a backtick in its name as NULL. The table names
the keys k0, k1, ... and the fields f5, f6, ..., and statements pass a row's fields as the struct v. Times are text in
the format of value.Time: a sort time (SQL alias moment) orders observations, and its time bucket (SQL alias slot) is
the time at which it takes effect.

In addition to the view's columns, the table has hidden columns that the next load needs:

  since        the sort time of the observation that started the version
  seen         the sort time of its last observation, if that differs
  was          the cells that that observation overwrote, as JSON, so that a correction can restore them
  known        the highest column.FirstLoadID among the fields that it has been observed with
  load, line   the load that started it, and the line of the file
  overwrites   a line for each earlier value of was: its time bucket, a tab and the JSON

A row without a technical key is a tombstone for a dated delete, so that an older row cannot reopen the key. If it
supersedes a row of its day, it has that row's values, and that row's sort time in superseded_at. The view excludes it.

With layout.IsExtended there are three more:

  unstated     the aliases of the fields that no row has stated yet, each followed by a comma
  ignored      the last row's values for fixed fields, as JSON, where they differ from the kept ones; a source row has all
  logged_kind  seen or gone in a row of the log, which the view also excludes

The log has source rows as they were supplied, with their sort time in since. It identifies a late row as a repeat, and has the
earlier rows of a day. A tombstone's was lists the fixed fields whose value only its superseded row supplies. */}}

{{define "keys"}}{{range $i, $k := .Keys}}{{if $i}}, {{end}}{{.Alias}}{{end}}{{end}}

{{/* A NULL part of a composite key equals itself. */}}
{{define "key equality"}}{{range $i, $k := .Keys}}{{if $i}} AND {{end}}d.{{.Alias}} {{if gt (len $.Keys) 1}}<=>{{else}}={{end}} s.{{.Alias}}{{end}}{{end}}

{{define "field struct"}}struct({{range .Fields}}{{.Alias}}, {{end}}known{{if .IsExtended}}, unstated, ignored{{end}}){{end}}

{{/* A version's exclusive end, whatever the job's intervals, or ~ while it is open. */}}
{{define "exclusive end" -}}
IF({{template "is open" .}}, '~', {{if .IsDaily}}CAST(date_add(valid_to, 1) AS STRING){{else}}{{castTimeToText "valid_to"}}{{end}})
{{- end}}

{{/* A row's overwrites, followed by its was. */}}
{{define "all overwrites"}}nullif(concat_ws('', overwrites, concat({{.BuildTimeBucketSQL "coalesce(seen, since)"}}, '\t', was, '\n')), ''){{end}}

{{define "is open"}}valid_to {{if .Job.MaxDate}}= {{.FormatTime .Job.MaxDate}}{{else}}IS NULL{{end}}{{end}}

{{define "valid at" -}}
valid_from <= CAST({{.BuildTimeBucketSQL .AsOfTime}} AS {{.GetTimeType}}) AND (valid_to IS NULL OR valid_to {{if .IsDaily}}>={{else}}>{{end}} CAST({{.BuildTimeBucketSQL .AsOfTime}} AS {{.GetTimeType}}))
{{- end}}

{{/* The backing table, with the columns that the target table adds or widens. */}}
{{define "backing table" -}}
(SELECT {{range $i, $c := .AllColumns}}{{if $i}}, {{end}}{{if not .IsStored}}CAST(NULL AS {{.SQLType}}) AS {{else if .StoredType}}CAST({{.Alias}} AS {{.SQLType}}) AS {{end}}{{.Alias}}{{end}}
  {{if .BackingTable}}FROM {{.BackingTable}}{{else}}WHERE false{{end}})
{{- end}}

{{/* Every load writes the whole table, and building dictionaries would take a fifth of that time. A small batch
stays in the processor's cache. */}}
{{define "orc options"}}USING ORC OPTIONS ('orc.dictionary.key.threshold' = '0', 'orc.compression.zstd.level' = '1', 'orc.row.batch.size' = '256'){{end}}

{{define "create table" -}}
CREATE TABLE {{.TargetTable}} (
{{- range $i, $c := .TableColumns}}{{if $i}},{{end}}
  {{.Alias}} {{.SQLType}}
{{- end}}
) {{template "orc options"}}{{if .Properties}} TBLPROPERTIES ({{.Properties}}){{end}}
{{- end}}

{{/* ALTER VIEW never fails a reader, as CREATE OR REPLACE VIEW can. */}}
{{define "switch view" -}}
{{if .HasView}}ALTER{{else}}CREATE{{end}} VIEW {{.QualifyView}} AS
SELECT {{range $i, $c := .Columns}}{{if $i}}, {{end}}{{.Alias}} AS {{quoteName .Name}}{{end}}
FROM {{.TargetTable}} WHERE sk IS NOT NULL
{{- end}}

{{define "open versions" -}}
SELECT * FROM {{.QualifyView}}
WHERE {{quoteName .Job.ValidTo}} {{if .Job.MaxDate}}= {{.FormatTime .Job.MaxDate}}{{else}}IS NULL AND {{quoteName .Job.ValidFrom}} IS NOT NULL{{end}}
{{- end}}

{{define "as of" -}}
{{$at := printf "CAST('${at}' AS %s)" .GetTimeType}}{{$to := quoteName .Job.ValidTo -}}
SELECT * FROM {{.QualifyView}}
WHERE {{quoteName .Job.ValidFrom}} <= {{$at}} AND ({{$to}} {{if .IsDaily}}>={{else}}>{{end}} {{$at}}{{if not .Job.MaxDate}} OR {{$to}} IS NULL{{end}})
{{- end}}

{{define "count long integers" -}}
SELECT string(count(*)) FROM {{.BackingTable}}
WHERE concat_ws('', concat('"{{.Column.Alias}}":"', {{.Column.Alias}})
  {{- range .TableColumns}}{{if and .IsStored (eq .Alias "was" "overwrites" "ignored")}}, {{.Alias}}{{end}}{{end}}) RLIKE '"{{.Column.Alias}}":"-?[0-9]{16}'
{{- end}}
