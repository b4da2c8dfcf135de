{{/* A load's rows. Either source yields the keys, v, at (a sort time), line, problem, lacks_key (the key is empty, or a part of
it cannot be parsed) and a kind:

  seen, gone   an observation
  displaced    a key that a dedupe step dropped in favour of another
  bad          a skipped row, whose key does not count as missing
  duplicate    a row equal to the previous one
  conflict     a row with the key and sort time of the previous one, but other values */}}

{{/* Rows are sent as base64, so their content is never parsed as SQL. */}}
{{define "create batch" -}}
CREATE TEMPORARY VIEW _dimly_batch_{{.Index}} AS
SELECT from_json(line, 'ARRAY<STRING>') AS cells
FROM (SELECT explode(split(CAST(unbase64('{{.EncodedRows}}') AS STRING), '\n')) AS line)
{{- end}}

{{define "source struct"}}struct({{range .Fields}}{{.Alias}}, {{end}}known{{if .IsExtended}}, unstated, {{.BuildFixedValuesSQL}} AS ignored{{end}}){{end}}

{{define "file rows" -}}
SELECT {{template "keys" .}}, {{template "source struct" .}} AS v, kind, at, line, CAST(NULL AS STRING) AS problem, false AS lacks_key
FROM (
  SELECT cells[0] AS kind, coalesce(cells[1], {{.AsOfTime}}) AS at, CAST(cells[2] AS INT) AS line, {{.GetLatestFieldLoadID}} AS known
  {{- if .IsExtended}}, get(cells, 3 + {{len .Job.Keys}} + {{len .Job.Fields}}) AS unstated{{end}}
  {{- range .ListValueColumns}},
    CAST({{if .IsMapped}}get(cells, 3 + {{.JobIndex}}){{else}}NULL{{end}} AS {{.SQLType}}) AS {{.Alias}}
  {{- end}}
  FROM (SELECT CAST(NULL AS ARRAY<STRING>) AS cells WHERE false{{range .BatchCount}} UNION ALL SELECT * FROM _dimly_batch_{{.}}{{end}})
)
{{- end}}

{{define "filtered source" -}}
{{.QualifySource}}{{if .Job.Source.WhereCondition}} WHERE (
{{.ExpandWhere}}
){{end}}
{{- end}}

{{/* xxhash64 skips a NULL, so each cell is hashed with whether it is one. */}}
{{define "hash table" -}}
SELECT string(count(*)), string(coalesce(sum(CAST(xxhash64({{.DeletePredicate}}{{if .IsDated}}, {{.EffectiveDate}}{{end}}
  {{- range .ListValueColumns}}{{if .IsMapped}}, {{.SelectRawCell}}, {{.SelectRawCell}} IS NULL{{end}}{{end}}) AS DECIMAL(20, 0))), 0))
FROM {{template "filtered source" .}}
{{- end}}

{{define "table rows" -}}
SELECT {{template "keys" .}}, v, at, line, problem, lacks_key,
  CASE WHEN problem IS NOT NULL THEN 'bad' WHEN NOT lag(at) OVER same_key <=> at THEN kind
    WHEN lag(kind) OVER same_key = kind AND lag(v) OVER same_key <=> v THEN 'duplicate' ELSE 'conflict' END AS kind
FROM (
  SELECT {{template "keys" .}}, IF(is_delete, NULL, {{template "source struct" .}}) AS v, IF(is_delete, 'gone', 'seen') AS kind, at, CAST(NULL AS INT) AS line,
    CASE WHEN {{range $i, $k := .Keys}}{{if $i}} AND {{end}}{{.Alias}}_cell IS NULL{{end}} THEN 'the key is empty'
    {{- range .ListValueColumns}}{{if and .IsMapped (ne .SQLType "STRING")}}
      WHEN {{if .Action}}NOT is_delete AND {{end}}{{.Alias}}_cell IS NOT NULL AND {{.Alias}} IS NULL
        THEN concat({{quoteString (print .Name ": \"")}}, left(CAST({{.Alias}}_cell AS STRING), 60), {{quoteString (print "\" is not exactly of the type " .Type)}})
    {{- end}}{{end}}
    {{- if .IsDated}}
      WHEN at IS NULL THEN 'the effective date is empty, or is not a date'
      WHEN {{.BuildTimeBucketSQL "at"}} < {{quoteString .Job.MinDate}} OR {{.BuildTimeBucketSQL "at"}} >= {{quoteString (or .Job.MaxDate.Day "9999-12-31")}} OR at < '0'
        THEN 'the effective date is not between min_date and max_date'
    {{- end}}
    END AS problem,
    true{{range .Keys}} AND {{.Alias}} IS NULL{{end}}{{range .Keys}} OR {{.Alias}} IS NULL AND {{.Alias}}_cell IS NOT NULL{{end}} AS lacks_key
  FROM (
    SELECT *, {{.GetLatestFieldLoadID}} AS known, {{if .IsDated}}{{.BuildSortTimeSQL "effective_time"}}{{else}}{{.AsOfTime}}{{end}} AS at
    {{- if .IsExtended}}, {{.BuildUnstatedSQL}} AS unstated{{end}}
    {{- range .ListValueColumns}},
      {{if .IsMapped}}{{.ConvertCell (print .Alias "_cell")}}{{else}}CAST(NULL AS {{.SQLType}}){{end}} AS {{.Alias}}
    {{- end}}
    FROM (
      SELECT {{.DeletePredicate}} AS is_delete{{if .IsDated}}, {{.EffectiveDate}} AS effective_time{{end}}
      {{- range .ListValueColumns}}{{if .IsMapped}},
        {{.SelectCell}} AS {{.Alias}}_cell
      {{- end}}{{end}}
      FROM {{template "filtered source" .}}
    )
  )
)
WINDOW same_key AS (PARTITION BY {{template "keys" .}} ORDER BY problem, at, kind, v)
{{- end}}

{{define "source"}}(
{{if .Job.Source.Table}}{{template "table rows" .}}{{else}}{{template "file rows" .}}{{end}}
){{end}}

{{/* The distinct values that the load's rows have in the columns of close_within. */}}
{{define "cache scope" -}}
CACHE TABLE _dimly_scope AS
SELECT DISTINCT {{range .ListScopeColumns}}{{if .IsField}}v.{{end}}{{.Alias}} AS {{.Alias}}_scope, {{end}}true AS is_in_scope FROM {{template "source" .}} WHERE kind = 'seen'
{{- end}}

{{/* The versions that are valid at the load's time. With close_within, they have is_in_scope. */}}
{{define "valid versions" -}}
(SELECT * FROM {{template "backing table" .}}{{if .Job.ScopeColumns}} {{.BuildScopeJoinSQL ""}}{{end}} WHERE {{template "valid at" .}})
{{- end}}

{{/* The rule's input. FiltersUnchanged gives the kind unchanged to the rows that equal their key's open version, which are
nearly all of a full extract, and adds the keys that a snapshot lacks with the kind missing. A dated row of an extended
table is never unchanged, since it must reach the log.

It has no WITH: if a cached query and its reader both have one, Spark runs the query again. */}}
{{define "cache input" -}}
CACHE TABLE _dimly_input AS
SELECT * FROM {{if .FiltersUnchanged}}(
  SELECT {{range .Keys}}coalesce(s.{{.Alias}}, d.{{.Alias}}) AS {{.Alias}}, {{end}}s.v, coalesce(s.at, {{.AsOfTime}}) AS at, s.line, s.problem, s.lacks_key,
    CASE WHEN s.kind IS NULL THEN 'missing'
      WHEN s.kind = 'seen' AND {{template "is open" .}} AND d.known = {{.GetLatestFieldLoadID}}
        AND {{if .IsExtended}}{{not .IsDated}} AND s.at >{{else if .IsDated}}s.is_only_row AND s.at ={{else}}s.at >={{end}} coalesce(d.seen, d.since)
        {{- range .Fields}}{{if .IsMapped}} AND {{.BuildUnchangedSQL "d" "s.v"}}{{end}}{{end}} THEN 'unchanged'
      ELSE s.kind END AS kind
  FROM {{if .IsDated}}(SELECT *, count(*) OVER (PARTITION BY {{template "keys" .}}) = 1 AS is_only_row FROM {{template "source" .}}){{else}}{{template "source" .}}{{end}} s
  {{if .IsSnapshot}}FULL{{else}}LEFT{{end}} JOIN {{template "valid versions" .}} d ON {{template "key equality" .}}
  {{- if .Job.ScopeColumns}} WHERE s.kind IS NOT NULL OR d.is_in_scope{{end}}
){{if not .KeepsUnchanged}} WHERE kind <> 'unchanged'{{end}}
{{- else}}{{template "source" .}}{{end}}
{{- end}}

{{define "observed rows"}}(SELECT * FROM _dimly_input WHERE kind IN ('seen', 'gone', 'displaced', 'missing')){{end}}

{{define "affected keys"}}(SELECT {{if .UsesBroadcast}}/*+ BROADCAST(observed) */ {{end}}{{.FormatKeys}} FROM {{template "observed rows"}} observed){{end}}

{{define "count input" -}}
SELECT kind, string(count(*)), string(count_if(lacks_key)), min(at), max(at)
FROM _dimly_input GROUP BY kind
{{- end}}
