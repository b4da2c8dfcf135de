{{/* The queries of a dimension. Each takes a queryParams. */}}

{{define "versions" -}}
(SELECT *, {{template "exclusive end" .}} AS until FROM {{template "backing table" .}} WHERE sk <> 0)
{{- end}}

{{define "cells" -}}
{{castTimeToText "valid_from"}}, until, since, string(load), string(line), {{if .ReadsOverwrites}}{{template "all overwrites" .}}{{else}}''{{end}}
{{- range .Columns}}, {{.CastToText .Alias}}{{end}}
{{- end}}

{{define "filtered versions" -}}
FROM (
  SELECT *{{if .IsMultiVersionOnly}}, count(*) OVER (PARTITION BY {{.FormatKeys}}) AS versions{{end}} FROM {{template "versions" .}}
)
WHERE true
{{- if .IsOpenOnly}} AND {{template "is open" .}}{{else if .AsOfTime}} AND {{template "valid at" .}}{{end}}
{{- if .ObservationCutoff}} AND {{.BuildTimeBucketSQL "since"}} {{if .IsOmittedOnly}}>{{else}}<={{end}} {{quoteString .ObservationCutoff}}{{end}}
{{- if .IsMultiVersionOnly}} AND versions > 1{{end}}
{{- if .KeyPredicate}} AND {{.KeyPredicate}}{{end}}
{{- if .SearchText}} AND (false{{range .ListValueColumns}}{{if .IsMapped}} OR contains(lower({{.CastToDisplayText .Alias}}), {{quoteString $.SearchText}}){{end}}{{end}}){{end}}
{{- end}}

{{define "rows" -}}
SELECT {{template "cells" .}} {{template "filtered versions" .}}
ORDER BY {{.OrderByPrefix}}{{.FormatKeys}}, valid_from, sk
{{- if .RowLimit}} LIMIT {{.RowLimit}} OFFSET {{.RowOffset}}{{end}}
{{- end}}

{{define "count rows"}}SELECT string(count(*)) {{template "filtered versions" .}}{{end}}

{{define "count members"}}SELECT string(count(DISTINCT struct({{.FormatKeys}}))), string(count(*)) FROM {{template "versions" .}}{{end}}

{{/* All the rows of each key that fails a validity test, for package scd to diagnose. */}}
{{define "invalid members" -}}
SELECT string(shares_sk), {{template "cells" .}}
FROM (
  SELECT *, bool_or(NOT coalesce(is_valid, false)) OVER (PARTITION BY {{.FormatKeys}}) AS is_invalid
  FROM (
    SELECT *, NOT shares_sk AND number = row_number() OVER by_time AND {{castTimeToText "valid_from"}} < until
      AND coalesce(lag(until) OVER by_time <= {{castTimeToText "valid_from"}}, true)
      AND (false{{range .Keys}} OR {{.Alias}} IS NOT NULL{{end}}){{if .Job.CurrentFlag}} AND (flag = 1) = (until = '~'){{end}} AS is_valid
    FROM (SELECT *, count(*) OVER (PARTITION BY sk) > 1 AS shares_sk FROM {{template "versions" .}})
    WINDOW by_time AS (PARTITION BY {{.FormatKeys}} ORDER BY valid_from, until, sk)
  )
)
WHERE is_invalid ORDER BY {{.FormatKeys}}, valid_from, until, sk
{{- end}}

{{/* The counts of versions, of open versions, and of the days from StartTime to EndTime on which each would have been
copied. A version backdated to min_date is in no copy from before its load. */}}
{{define "storage" -}}
SELECT string(count(*)), string(count_if(until = '~')), string(sum(greatest(0, datediff(
  least(DATE {{quoteString .EndTime}}, CAST(left(nullif(until, '~'), 10) AS DATE)), greatest(DATE {{quoteString .StartTime}},
  IF(valid_from > {{.FormatTime .Job.MinDate}}, CAST(valid_from AS DATE), get(array({{.LoadDays}}), load - 1)))))))
FROM {{template "versions" .}}
{{- end}}

{{/* All the rows of each key that may differ between StartTime and EndTime. */}}
{{define "differing members" -}}
{{$since := .BuildTimeBucketSQL "since" -}}
SELECT 'false', {{template "cells" .}}
FROM (
  SELECT *, bool_or(({{$since}} <= {{quoteString .StartTime}} AND {{quoteString .StartTime}} < until) <> ({{$since}} <= {{quoteString .EndTime}} AND {{quoteString .EndTime}} < until)
    OR coalesce(was, overwrites) IS NOT NULL AND {{$since}} <= {{quoteString .EndTime}} AND {{.BuildTimeBucketSQL "coalesce(seen, since)"}} > {{quoteString .StartTime}})
    OVER (PARTITION BY {{.FormatKeys}}) AS differs
  FROM {{template "versions" .}}
)
WHERE differs ORDER BY {{.FormatKeys}}, valid_from
{{- end}}
