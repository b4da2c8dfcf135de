{{/* The field settings that make a row's values depend on the key's earlier rows: optional, ignore_null, fixed and previous.
These templates convert each incoming row to a complete one, so that the rule treats a fixed field as punch-through, and a
previous field as update. They are used only if layout.IsExtended. */}}

{{/* The struct input, with each unstated field taken from the preceding inputs of the window running, back to one that is_complete.
A fixed field has its first value. It reads the columns that "field states" selects. */}}
{{define "filled row" -}}
struct(
    {{- range .Fields}}
      {{if .IsFixed}}{{.Alias}}_first{{else if .MayBeUnstated}}{{.Alias}}_state.cell{{else}}input.{{.Alias}}{{end}} AS {{.Alias}},
    {{- end}}
      input.known, nullif(concat(''{{range .Fields}}{{if .MayBeUnstated}}, IF({{.Alias}}_state.is_stated, '', '{{.FormatUnstatedToken}}'){{end}}{{end}}), '') AS unstated, input.ignored)
{{- end}}

{{define "field states" -}}
{{range .Fields}}
  {{- if .MayBeUnstated}},
    last(IF(input IS NOT NULL AND (is_complete OR {{.IsStatedIn "input"}}), struct(input.{{.Alias}} AS cell, {{.IsStatedIn "input"}} AS is_stated), NULL), true) OVER running AS {{.Alias}}_state
  {{- end}}
  {{- if .IsFixed}},
    first(input.{{.Alias}}, true) OVER running AS {{.Alias}}_first
  {{- end}}
{{- end}}
{{- end}}

{{/* The CTE day_filled: the load's rows, each with the fields that only earlier rows of its day state, whichever load supplied
those. A stored observation stands in for a row that is not logged. source_row has the row's own values, and its relation to the
stored rows. */}}
{{define "fill from day" -}}
{{$key := printf "PARTITION BY %s" .FormatKeys -}}
{{$day := printf "%s, %s ORDER BY at ROWS BETWEEN" $key (.BuildTimeBucketSQL "at") -}}
matched AS (
  SELECT *, lead(at) OVER by_time <=> at AS is_replaced, lag(struct(at, kind, v, priority = 1 AS is_logged)) OVER by_time AS preceding_row,
    bool_or(priority = 1) OVER ({{$key}} ORDER BY at, priority ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS has_log
  FROM (
    SELECT {{.FormatKeys}}, {{template "field struct" .}} AS v, coalesce(logged_kind, 'seen') AS kind,
      IF(sk IS NULL AND logged_kind IS NULL, superseded_at, coalesce(seen, since)) AS at, NULL AS line, IF(logged_kind IS NULL, 0, 1) AS priority
    FROM {{template "backing table" .}} d LEFT SEMI JOIN {{template "affected keys" .}} s ON {{template "key equality" .}}
    UNION ALL
    SELECT {{.FormatKeys}}, v, kind, at, line, 2 FROM {{template "observed rows"}}
  )
  WHERE at IS NOT NULL WINDOW by_time AS ({{$key}} ORDER BY at, priority)
),
day_filled AS (
  SELECT {{.FormatKeys}}, kind, at, line, filled_row AS v, struct(v, replaced_row, has_log, day_row, day_priority < 2 AND day_row.at > at AS precedes_stored_row,
    coalesce(replaced_row.is_logged AND replaced_row.kind = kind AND (kind <> 'seen' OR NOT {{.CompareSourceRows "replaced_row.v" "v"}}), false) AS is_repeat) AS source_row
  FROM (
    SELECT {{.FormatKeys}}, kind, at, line, priority, v, has_log, IF(preceding_row.at = at, preceding_row, NULL) AS replaced_row,
    {{- if .FillsFromDay}} filled_row,
      last(IF(kind = 'seen', struct(at, filled_row AS v), NULL), true) OVER whole_day AS day_row, last(IF(kind = 'seen', priority, NULL), true) OVER whole_day AS day_priority
    FROM (
      SELECT *, IF(kind = 'seen', {{template "filled row" .}}, NULL) AS filled_row
      FROM (
        SELECT *{{template "field states" .}}
        FROM (SELECT *, IF(kind = 'seen', v, NULL) AS input, priority = 0 AS is_complete FROM matched WHERE NOT is_replaced)
        WINDOW running AS ({{$day}} UNBOUNDED PRECEDING AND CURRENT ROW)
      )
    )
    WINDOW whole_day AS ({{$day}} UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    {{- else}} v AS filled_row, struct(at) AS day_row, 2 AS day_priority FROM matched{{end}}
  )
  WHERE priority = 2
),
{{- end}}

{{/* Whether an incoming row that is not a repeat may alter the rows after it, which are not merged again. It cannot if the fields
that depend on earlier rows have its values throughout the version that covers it. The last two terms are the cases in which the
log cannot tell a day's rows: their rank, or those from before the log. */}}
{{define "may alter later rows" -}}
(slot < min_slot{{if not .FillsFromDay}} AND NOT superseded{{end}} OR source_row.precedes_stored_row IS TRUE) AND NOT coalesce(IF(kind = 'gone', NOT source_row.replaced_row.kind <=> 'seen',
      slot < covering_version.until AND NOT {{.CompareWithStableFields "covering_version.v" "source_row.v" "overwritten_columns"}}), false)
      {{- if and .FillsFromDay .HasLaterLoads}} OR source_row.replaced_row.is_logged IS TRUE{{end}}
      {{- if and .FillsFromDay (or .IsDated .IsLaterInBucket)}}
      OR kind = 'seen' AND NOT source_row.has_log AND coalesce(false{{range .Fields}}{{if .MayBeUnstated}}
        OR {{.IsStatedIn "source_row.replaced_row.v"}} AND NOT {{.IsStatedIn "source_row.v"}}{{end}}{{end}}, false)
      {{- end}}
{{- end}}

{{/* The CTE completed: the CTE incomplete, with a complete row in v. A row's input is its values, or for a delete those of the row
that it supersedes. */}}
{{define "complete rows" -}}
{{$by_time := printf "PARTITION BY %s, is_selected ORDER BY slot ROWS BETWEEN UNBOUNDED PRECEDING AND" .FormatKeys -}}
filled AS (
  SELECT *, {{template "filled row" .}} AS filled_row
  FROM (SELECT *{{template "field states" .}} FROM incomplete WINDOW running AS ({{$by_time}} CURRENT ROW))
),
completed AS (
  SELECT * EXCEPT (v, input, filled_row{{if .HasPreviousField}}, prior_row{{end}}), IF(kind <> 'seen' OR is_complete, v, struct(
    {{- range .Fields}}
      {{if .TrackedField}}{{.Alias}}_change.cell{{else}}filled_row.{{.Alias}}{{end}} AS {{.Alias}},
    {{- end}}
      v.known, filled_row.unstated, {{.BuildIgnoredSQL "v" "filled_row"}} AS ignored)) AS v
  FROM {{if .HasPreviousField}}(
    SELECT *
    {{- range $c := .Fields}}{{with .TrackedField}},
      last(CASE WHEN kind <> 'seen' THEN NULL WHEN is_complete THEN struct(v.{{$c.Alias}} AS cell)
        WHEN {{.IsStatedIn "prior_row"}} AND NOT prior_row.{{.Alias}} <=> filled_row.{{.Alias}} THEN struct(prior_row.{{.Alias}} AS cell) END, true)
        OVER ({{$by_time}} CURRENT ROW) AS {{$c.Alias}}_change
    {{- end}}{{end}}
    FROM (SELECT *, last(IF(kind = 'seen', filled_row, NULL), true) OVER ({{$by_time}} 1 PRECEDING) AS prior_row FROM filled)
  ){{else}}filled{{end}}
),
{{- end}}

{{/* Whether the complete row v has a value for a fixed field that differs from both the kept one and that of the row previous. */}}
{{define "ignores change" -}}
(false{{range .Fields}}{{if .IsFixed}} OR {{.SelectIgnoredValue "v"}} IS NOT NULL AND NOT {{.SelectIgnoredValue "v"}} <=> {{.SelectIgnoredValue "previous"}}{{end}}{{end}})
{{- end}}

{{/* Whether a source row and the one that it replaces state different values for an insert field. */}}
{{define "contradicts replaced row" -}}
coalesce(false{{range .Fields}}{{if eq .Action "insert"}}
    OR {{.IsStatedIn "source_row.v"}} AND {{.IsStatedIn "source_row.replaced_row.v"}} AND NOT source_row.v.{{.Alias}} <=> source_row.replaced_row.v.{{.Alias}}{{end}}{{end}}, false)
{{- end}}

{{/* The log's rows for the next table. An undated row is needed only until its day ends. */}}
{{define "next log" -}}
SELECT {{range $i, $c := .AllColumns}}{{if $i}}, {{end}}{{.Alias}}{{end}}
  FROM {{template "backing table" .}} d LEFT ANTI JOIN {{.PlanTable}} s ON {{template "key equality" .}} AND d.since = s.at AND (s.origin IN ('seen', 'gone')
    {{- if .IsCorrection}} OR s.origin IN ('missing', 'displaced', 'expired') OR s.origin = 'held' AND d.logged_kind = 'gone'{{end}})
  WHERE logged_kind IS NOT NULL{{if not .IsDated}} AND since >= {{.BuildTimeBucketSQL .AsOfTime}}{{end}}
  {{- if or .IsDated .FillsFromDay}}
  UNION ALL
  SELECT {{range $i, $c := .AllColumns}}{{if $i}}, {{end}}
    {{- if or .IsField .IsState}}source_values.{{.Alias}}
    {{- else if .IsMapped}}{{.Alias}}
    {{- else if eq .Alias "since"}}at
    {{- else if eq .Alias "logged_kind"}}origin
    {{- else}}NULL{{end}}{{end}}
  FROM {{.PlanTable}} WHERE origin IN ('seen', 'gone') AND outcome IS NOT NULL
  {{- end}}
{{- end}}
