{{/* The statements that read a plan: its counts, its rows for a report, and the next table. */}}

{{define "count plan" -}}
SELECT outcome, string(count(*)), string(count_if(contradicts)), string(count_if(removed)), string(count_if(gains_versions)),
  string(count_if(write_kind = 'version' AND sk IS NULL)), string(count_if(is_written AND sk IS NOT NULL)),
  string(count_if(outcome = 'closed' AND origin = 'displaced')), string(count_if(future)), string(count_if({{if .IsExtended}}ignores_change{{else}}false{{end}})), string(count(superseded_at))
FROM {{.PlanTable}} GROUP BY outcome
{{- end}}

{{/* The first rows of each outcome, and the examples for a refusal. The constant bound lets Spark drop the rest before the
shuffle. */}}
{{define "list changes" -}}
SELECT outcome, origin, at, string(line), problem, string(superseded), string(corrects), string(returns), string(old IS NOT NULL)
  {{- range .Keys}}, {{.CastToText .Alias}}{{end}}
  {{- range .Fields}}, {{.CastToText (print "v." .Alias)}}, {{.CastToText (print "old." .Alias)}}{{end}}
FROM (
  SELECT *, row_number() OVER (PARTITION BY outcome ORDER BY line, {{.FormatKeys}}, at) AS row_index
  FROM (
    SELECT {{.FormatKeys}}, CASE kind WHEN 'duplicate' THEN 'duplicates' WHEN 'bad' THEN 'rejected' ELSE kind END AS outcome,
      IF(kind = 'unchanged', 'seen', kind) AS origin, at, line, problem, false AS superseded, false AS corrects, false AS returns, v, IF(false, v, NULL) AS old
    FROM _dimly_input WHERE kind IN ('unchanged', 'duplicate', 'conflict'{{if .Job.Source.Table}}, 'bad'{{end}})
    {{- if .IsPlanned}}
    UNION ALL
    SELECT {{.FormatKeys}}, explode(array_compact(array(outcome, IF(contradicts, 'contradicts', NULL), IF(future, 'future', NULL)))), origin, at, line, NULL, superseded, corrects, returns, v, old
    FROM {{.PlanTable}} WHERE outcome IS NOT NULL
    {{- end}}
  )
)
WHERE row_index <= IF(outcome IN ('rejected', 'duplicates'), {{.DroppedRowLimit}}, {{.ListedRowLimit}}) AND row_index <= greatest({{.DroppedRowLimit}}, {{.ListedRowLimit}})
{{- end}}

{{define "new versions"}}(SELECT *, pmod(hash({{.FormatKeys}}), 1024) AS bucket FROM {{.PlanTable}} WHERE write_kind = 'version' AND sk IS NULL){{end}}

{{/* The plan's rows, with their technical keys. New versions are numbered within each of many buckets, after
those of the buckets before. So the keys have no gaps, and yet no one task sorts them all. */}}
{{define "rows with sk"}}(
    SELECT sk AS new_sk, *, NULL AS bucket FROM {{.PlanTable}} WHERE write_kind = 'delete' OR write_kind IS NOT NULL AND sk IS NOT NULL
    UNION ALL
    SELECT /*+ BROADCAST(offsets) */ {{.LastSK}} + preceding_count + row_number() OVER (PARTITION BY new_versions.bucket ORDER BY {{.FormatKeys}}, number), new_versions.*
    FROM {{template "new versions" .}} new_versions
    JOIN (SELECT bucket, sum(count(*)) OVER (ORDER BY bucket) - count(*) AS preceding_count FROM {{template "new versions" .}} GROUP BY bucket) offsets
    ON new_versions.bucket = offsets.bucket
  ){{end}}

{{/* The plan alone determines which keys it replaces. Like "cache input", this has no WITH, since a scheduler's plan is
cached. */}}
{{define "write table" -}}
INSERT INTO {{.TargetTable}}
SELECT {{range $i, $c := .TableColumns}}{{if $i}}, {{end}}{{.Alias}}{{end}} FROM (
  SELECT {{range $i, $c := .AllColumns}}{{if $i}}, {{end}}{{if and (eq .Alias "flag") (not .IsStored)}}IF(sk > 0, IF({{template "is open" $}}, 1, 0), NULL) AS {{end}}{{.Alias}}{{end}}
  FROM {{template "backing table" .}} d
  LEFT ANTI JOIN (SELECT {{if .UsesBroadcast}}/*+ BROADCAST(plan) */ {{end}}* FROM (SELECT DISTINCT {{.FormatKeys}} FROM {{.PlanTable}}) plan) s ON {{template "key equality" .}}
  {{- if .IsExtended}}
  WHERE logged_kind IS NULL
  UNION ALL
  {{template "next log" .}}
  {{- end}}
  UNION ALL
  SELECT {{range $i, $c := .AllColumns}}{{if $i}},{{end}}
    {{if eq .Alias "sk"}}new_sk
    {{- else if eq .Alias "valid_to"}}IF(new_sk IS NULL, NULL, IF(until = '~', {{$.FormatTime $.Job.MaxDate}}, {{if $.IsDaily}}date_sub(CAST(until AS DATE), 1){{else}}CAST(until AS TIMESTAMP){{end}}))
    {{- else if eq .Alias "valid_from"}}IF(new_sk IS NULL, NULL, valid_from)
    {{- else if eq .Alias "flag"}}IF(until = '~', 1, 0)
    {{- else if eq .Alias "inserted"}}IF(sk IS NULL, {{$.ClockTime}}, inserted)
    {{- else if eq .Alias "updated"}}IF(is_written, {{$.ClockTime}}, updated)
    {{- else if eq .Alias "line"}}first_line
    {{- else if eq .Alias "logged_kind"}}NULL
    {{- else if or .IsField .IsState}}final.{{.Alias}}
    {{- else}}{{.Alias}}{{end}}
  {{- end}}
  FROM {{template "rows with sk" .}}
  {{- if .AddsUnknownRow}}
  UNION ALL
  SELECT {{range $i, $c := .AllColumns}}{{if $i}}, {{end}}{{if eq .Alias "sk"}}0{{else if eq .Alias "number"}}1{{else}}NULL{{end}}{{end}}
  {{- if .IsScheduled}} WHERE NOT EXISTS (SELECT 1 FROM {{template "backing table" .}} WHERE sk = 0){{end}}
  {{- end}}
)
{{- end}}

{{/* The version count of the next table minus that of the last. */}}
{{define "row count delta" -}}
SELECT sum(n) AS n FROM (
  SELECT count(sk) AS n FROM {{.TargetTable}}{{if .BackingTable}} UNION ALL SELECT -count(sk) FROM {{.BackingTable}}{{end}}
)
{{- end}}

{{/* The guards that a scheduler's script checks instead of dimly. */}}
{{define "guard" -}}
SELECT assert_true(n = 0, concat(n, ' ', problem)) FROM (
  SELECT count_if(kind = 'conflict') AS n, 'rows repeat a key with different values' AS problem FROM _dimly_input
  UNION ALL SELECT count_if(kind = 'bad'{{if eq .Job.BadRowPolicy "skip"}} AND {{.IsSnapshot}} AND lacks_key{{end}}), 'rows are bad' FROM _dimly_input
  UNION ALL SELECT count_if(outcome = 'late'), 'rows are older than what is loaded' FROM {{.PlanTable}}
  UNION ALL SELECT count_if(contradicts), 'rows would change what was loaded for the very same date' FROM {{.PlanTable}}
  UNION ALL SELECT count_if(future), 'rows are dated more than a day ahead' FROM {{.PlanTable}}
  {{- if not .IsDated}}
  UNION ALL SELECT count_if(coalesce(seen, since) > {{.AsOfTime}} OR nullif({{template "exclusive end" .}}, '~') > {{.AsOfTime}}), 'versions are newer than the load' FROM {{template "backing table" .}}
  {{- end}}
  {{- if .IsSnapshot}}
  UNION ALL SELECT IF(closed = open OR closed >= {{.MassCloseMinKeys}} AND closed * {{.MassCloseRatio}} > open, closed, 0), 'keys would be closed, which is too many'
  FROM (SELECT count_if(outcome = 'closed') AS closed FROM {{.PlanTable}}), ({{template "count open" .}})
  {{- end}}
)
{{- end}}

{{/* A run that starts from an older table would discard the later loads. */}}
{{define "guard last table" -}}
SELECT assert_true(sum(n) = 0, 'last is not the number of the table behind the view') FROM (
  SELECT count(*) AS n FROM {{.QualifyView}} UNION ALL SELECT -count(sk) FROM {{.BackingTable}}
)
{{- end}}

{{define "count open" -}}
SELECT count(*) AS open FROM {{template "valid versions" .}}
WHERE {{.BuildTimeBucketSQL "since"}} <= {{.BuildTimeBucketSQL .AsOfTime}}{{if .Job.ScopeColumns}} AND is_in_scope{{end}}
{{- end}}

{{define "guard row count" -}}
SELECT assert_true(delta.n = planned.n, 'the new table does not have the rows that were planned')
FROM ({{template "row count delta" .}}) delta, (
  SELECT count_if(write_kind = 'version' AND sk IS NULL) - count_if(removed)
    {{- if .AddsUnknownRow}} + 1 - (SELECT count(*) FROM {{template "backing table" .}} WHERE sk = 0){{end}} AS n
  FROM {{.PlanTable}}
) planned
{{- end}}
