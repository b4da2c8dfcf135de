{{/* The rule of package scd, for all the keys of a load at once. Like scd.Apply, it converts a key's stored rows back into
observations, merges the new ones, and folds them into versions again. Every window is partitioned by key, so there is
one shuffle.

A row from before its key's last observation is not merged (is_noop). If it disagrees with the table, it is also
is_late, which refuses the load. */}}

{{/* A writer stores its plan in a table, so that a lost worker cannot change it, and later statements need not analyze this
query again. A preview only caches it. */}}
{{define "store plan" -}}
{{if .PlanProperties}}CREATE TABLE {{.PlanTable}} {{template "orc options"}} TBLPROPERTIES ({{.PlanProperties}}){{else}}CACHE TABLE {{.PlanTable}}{{end}} AS
{{- end}}

{{define "plan" -}}
{{$key := printf "PARTITION BY %s" .FormatKeys -}}
{{$running := "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW" -}}
{{$all_rows := "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING" -}}
{{$snapshotLevel := "origin NOT IN ('stored', 'seen', 'gone')" -}}
{{$tie := printf "is_incoming DESC, %s" $snapshotLevel -}}
{{if not .IsCorrection}}{{$tie = printf "%s, is_incoming DESC" $snapshotLevel}}{{end -}}
{{/* role DESC depends on the alphabetical order of the roles: self, retained, last_observed; held, end. */ -}}
{{$rank := printf "is_low_priority, at DESC, %s, role IN ('absent', 'held', 'end'), role = 'absent', role DESC" $tie -}}
{{$source_row := ""}}{{if .IsExtended}}{{$source_row = ", source_row"}}{{end -}}
{{template "store plan" .}}
WITH
{{- if .IsExtended}}
{{template "fill from day" .}}
{{- end}}
{{- if .IsDated}}
-- Only a day's latest state counts. A snapshot also observes that each of its keys is held at the load's time, or is
-- expired if its last row is a delete. That row has is_effective_row, and is counted for the effect.
ordered AS (
  SELECT *, {{.BuildTimeBucketSQL "lead(at) OVER by_time"}} <=> {{.BuildTimeBucketSQL "at"}} AS superseded,
    (at <= {{.AsOfTime}} OR lag(at) OVER by_time IS NULL) AND coalesce(lead(at) OVER by_time > {{.AsOfTime}}, true) AS is_effective_row
  FROM {{if .IsExtended}}day_filled{{else}}{{template "observed rows"}}{{end}} WINDOW by_time AS ({{$key}} ORDER BY at)
),
incoming AS (
  SELECT {{.FormatKeys}}, v, kind AS origin, at, line, superseded, is_effective_row{{$source_row}} FROM ordered
  {{- if .IsSnapshot}}
  UNION ALL
  SELECT {{.FormatKeys}}, NULL, IF(kind = 'gone' AND at <= {{.AsOfTime}}, 'expired', 'held'), {{.AsOfTime}}, NULL, false, false{{if .IsExtended}}, NULL{{end}}
  FROM ordered WHERE is_effective_row AND kind IN ('seen', 'gone')
  {{- end}}
),
{{- else}}
incoming AS (
  SELECT {{.FormatKeys}}, v, kind AS origin, at, line, false AS superseded, false AS is_effective_row{{$source_row}}
  FROM {{if .IsExtended}}day_filled{{else}}{{template "observed rows"}}{{end}}
),
{{- end}}
combined AS (
  SELECT {{.FormatKeys}}, {{template "field struct" .}} AS v, 'stored' AS origin, IF(sk IS NULL, 'gone', 'seen') AS kind,
    since AS at, {{.BuildTimeBucketSQL "since"}} AS slot, IF(sk IS NULL, seen, coalesce(seen, since)) AS seen, was, load, line, false AS superseded, false AS is_effective_row,
    {{if .KeepsSuperseded}}superseded_at{{else}}CAST(NULL AS STRING) AS superseded_at{{end}},
    IF(sk IS NULL, NULL, struct(sk, number, valid_from, {{template "exclusive end" .}} AS until, inserted, updated, overwrites, {{template "field struct" .}} AS v)) AS row
    {{- if .IsExtended}}, NULL AS source_row{{end}}
  FROM {{template "backing table" .}} d LEFT SEMI JOIN {{template "affected keys" .}} s ON {{template "key equality" .}}
  {{- if .IsExtended}} WHERE logged_kind IS NULL{{end}}
  UNION ALL
  SELECT {{.FormatKeys}}, v, origin, IF(origin IN ('seen', 'held'), origin, 'gone'),
    at, {{.BuildTimeBucketSQL "at"}}, NULL, NULL, {{.LoadID}}, line, superseded, is_effective_row, NULL, NULL{{$source_row}}
  FROM incoming
),
with_context AS (
  SELECT *, origin <> 'stored' AS is_incoming,
    greatest(max({{.BuildTimeBucketSQL "seen"}}) OVER all_rows, {{.LastUndatedTimeBucket}}) AS min_slot,
    max(IF(row IS NULL, NULL, seen)) OVER all_rows AS last_seen,
    from_json(last(IF(row IS NULL, NULL, coalesce(was, '{}')), true) OVER all_rows, 'MAP<STRING, STRING>') AS last_was,
    count(row.sk) OVER all_rows AS stored_count
    {{- if .IsDated}},
    min(IF(origin = 'stored', NULL, slot)) OVER all_rows AS earliest
    {{- end}},
    {{- if .IsExtended}}
    concat_ws('', {{range .Fields}}{{if .DependsOnEarlierRows}}
      IF(bool_or(contains(concat_ws('', row.overwrites, was), '"{{.Alias}}":')) OVER all_rows, '{{.FormatUnstatedToken}}', NULL),{{end}}{{end}}
      IF(bool_or(contains(concat_ws('', row.overwrites, was), '"unstated":')) OVER all_rows, 'unstated,', NULL)) AS overwritten_columns,
    {{- range .Fields}}{{if and .IsFixed $.FillsFromDay}}
    bool_or(contains(was, '"{{.Alias}}_pending":')) OVER all_rows AS {{.Alias}}_is_pending,
    {{- end}}{{end}}
    {{- end}}
    {{- if .KeepsSuperseded}}
    last(IF(superseded_at IS NULL, NULL, struct(superseded_at AS at, v)), true) OVER running AS retained,
    {{- end}}
    last(IF(row IS NULL, NULL, struct(at, seen, row.until, v)), true) OVER running AS covering_version
  FROM combined
  WINDOW all_rows AS ({{$key}} ORDER BY slot, origin <> 'stored' {{$all_rows}}), running AS ({{$key}} ORDER BY slot, origin <> 'stored' {{$running}})
),
classified AS (
  SELECT *, superseded OR is_incoming AND slot < min_slot AS is_noop,
    {{- if .IsExtended}}
    is_incoming AND origin IN ('seen', 'gone') AND NOT source_row.is_repeat AND ({{template "may alter later rows" .}}) OR
    {{- end}}
    is_incoming AND slot < min_slot AND NOT superseded AND NOT coalesce(CASE
      {{- if .IsExtended}}
      WHEN origin IN ('seen', 'gone') AND source_row.is_repeat THEN true
      {{- end}}
      WHEN slot = {{.BuildTimeBucketSQL "covering_version.at"}} AND at < covering_version.at OR slot = {{.BuildTimeBucketSQL "covering_version.seen"}} AND at < covering_version.seen THEN true
      {{- if .KeepsSuperseded}}
      WHEN slot = {{.BuildTimeBucketSQL "retained.at"}} AND at <= retained.at THEN at < retained.at OR kind = 'seen' AND NOT {{.CompareFields "retained.v" "v" ""}}
      {{- end}}
      WHEN kind = 'gone' THEN covering_version IS NULL OR slot >= covering_version.until
      WHEN kind = 'held' THEN covering_version IS NULL OR slot < covering_version.until
      ELSE slot < covering_version.until AND NOT {{.CompareFields "covering_version.v" "v" "insert"}} AND (slot < {{.BuildTimeBucketSQL "covering_version.seen"}} OR NOT {{.CompareFields "covering_version.v" "v" "update"}}
        AND (covering_version.seen < last_seen OR NOT {{.CompareFields "covering_version.v" "v" "punch-through"}}))
      END, false) AS is_late,
    row IS NOT NULL AND seen = last_seen AND {{.BuildTimeBucketSQL "seen"}} > slot AS has_later_observation
  FROM with_context
),
-- A stored version yields its start, its last observation if a correction could affect that, and its end. Each earlier
-- snapshot yields whether it held the key.
observations AS (
  SELECT {{.FormatKeys}}, stored_count, is_noop AND role = 'self' AS is_noop, is_late AND role = 'self' AS is_late, role, moment AS at, {{.BuildTimeBucketSQL "moment"}} AS slot,
    is_incoming AND role = 'self' AS is_incoming, IF(role = 'self', origin, 'stored') AS origin, superseded AND role = 'self' AS superseded, is_effective_row AND role = 'self' AS is_effective_row,
    is_incoming AND role = 'self' AND slot < min_slot AS is_stale,
    CASE role WHEN 'self' THEN kind WHEN 'last_observed' THEN 'seen' WHEN 'retained' THEN 'seen' WHEN 'held' THEN 'held' ELSE 'gone' END AS kind,
    IF(role = 'self' AND row IS NOT NULL, struct(
      {{- range .Fields}}
      CASE {{if and .IsFixed $.FillsFromDay}}WHEN {{.Alias}}_is_pending THEN NULL {{end}}WHEN (has_later_observation{{if eq .Action "punch-through"}} OR seen < last_seen{{end}})
        AND map_contains_key(last_was, '{{.Alias}}') THEN CAST(last_was['{{.Alias}}'] AS {{.SQLType}}) ELSE v.{{.Alias}} END AS {{.Alias}},
      {{- end}}
      {{- range $i, $c := .StateColumns}}{{if $i}},{{end}}
      IF(has_later_observation AND map_contains_key(last_was, '{{.Alias}}'), CAST(last_was['{{.Alias}}'] AS {{.SQLType}}), v.{{.Alias}}) AS {{.Alias}}
      {{- end}}), v) AS v,
    CASE WHEN role = 'last_observed' THEN seen WHEN role = 'self' THEN IF(has_later_observation, at, seen) END AS seen,
    IF(role = IF(has_later_observation, 'last_observed', 'self'), was, NULL) AS was, IF(role = 'self', row, NULL) AS row, load, line
    {{- if .IsExtended}}, IF(role = 'self', source_row, NULL) AS source_row{{end}}
  FROM classified LATERAL VIEW inline(concat(
    filter(array(struct('self' AS role, at AS moment), struct('last_observed' AS role, IF(has_later_observation, seen, NULL) AS moment),
      struct('end' AS role, nullif(row.until, '~') AS moment), struct('retained' AS role, superseded_at AS moment)), o -> o.moment IS NOT NULL)
    {{- if and .IsDated .SnapshotSortTimes}},
    transform(filter(array({{.SnapshotSortTimes}}), m -> {{.BuildTimeBucketSQL "m"}} >= greatest(earliest, min_slot)
        AND (is_effective_row OR row IS NOT NULL AND {{.BuildTimeBucketSQL "m"}} >= slot AND {{.BuildTimeBucketSQL "m"}} < row.until)),
      m -> struct(IF(is_effective_row, 'absent', 'held') AS role, m AS moment))
    {{- end}})) roles
),
ranked AS (
  SELECT *, kind = 'held' AND bool_or(kind = 'seen') OVER same_slot OR role IN ('end', 'absent') AND bool_or(NOT is_incoming AND kind <> 'gone' AND role <> 'retained') OVER same_slot
    OR kind = 'gone' AND at < max(IF(kind = 'held', at, '')) OVER same_slot
    {{- if .IsCorrection}} OR kind = 'gone' AND NOT is_incoming AND at = max(IF(origin = 'held', at, '')) OVER same_slot{{end}} AS is_low_priority
    {{- if .KeepsSuperseded}},
    kind = 'seen' AND NOT is_stale AND row_number() OVER ({{$key}}, is_stale, kind = 'held', at ORDER BY {{$tie}}, role = 'absent') = 1 AS has_values
    {{- end}}
  FROM observations WINDOW same_slot AS ({{$key}}, is_noop, slot)
),
-- A key has one observation in each slot: the latest. At equal moments a new row corrects a stored one, and a row has
-- priority over a snapshot's own observation, unless that snapshot corrects the row's load.
with_selection AS (
  SELECT *, row_number() OVER ({{$key}}, is_noop, slot ORDER BY {{$rank}}) = 1 AND NOT is_noop AS is_selected,
    first(IF(is_incoming OR role = 'retained', NULL, struct(kind, role, at, seen, v, was, row, load, line)), true)
      OVER ({{$key}}, is_noop, slot ORDER BY {{$rank}} {{$all_rows}}) AS existing,
    {{- if .KeepsSuperseded}}
    coalesce({{if .FillsFromDay}}last(source_row.day_row, true) OVER ({{$key}}, slot ORDER BY at {{$all_rows}}),{{end}}
      last(IF(has_values, struct(at, v), NULL), true) OVER ({{$key}}, slot ORDER BY at {{$all_rows}})) AS last_row
    {{- else}}
    IF(false, struct(at, v), NULL) AS last_row
    {{- end}}
  FROM ranked
),
-- A snapshot that holds a key restores the values of a superseded row, if that is the last one observed.
with_restored AS (
  SELECT *, {{if .KeepsSuperseded}}IF(is_selected AND kind = 'held', coalesce(last_row,
    (last(IF(kind = 'gone' AND last_row IS NULL, NULL, struct(IF(kind = 'gone', last_row, NULL) AS pending)), true)
      OVER ({{$key}}, is_selected ORDER BY slot ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)).pending), NULL){{else}}last_row{{end}} AS restored_row
  FROM with_selection WHERE is_selected OR is_incoming
),
resolved AS (
  SELECT {{.FormatKeys}}, stored_count, is_selected, is_late, role, at, slot, is_incoming, origin, is_effective_row, line, existing, superseded OR NOT is_selected AND NOT is_noop AS superseded,
    IF(restored_row IS NULL, kind, 'seen') AS kind, coalesce(restored_row.v, v) AS v, is_selected AND (role = 'retained' OR restored_row IS NOT NULL) AS is_restored,
    IF(is_selected AND kind = 'gone', last_row, NULL) AS retained{{$source_row}}
  FROM with_restored
),
{{- if .IsExtended}}
incomplete AS (SELECT *, IF(kind = 'seen', v, retained.v) AS input, kind = 'seen' AND NOT (is_incoming OR is_restored) AS is_complete FROM resolved),
{{template "complete rows" .}}
{{- end}}
merged AS (
  SELECT *, is_restored OR is_selected AND is_incoming AND NOT coalesce(existing.kind = kind AND (kind <> 'seen' OR NOT {{.CompareFields "existing.v" "v" ""}}
      {{- range .StateColumns}} AND existing.v.{{.Alias}} <=> v.{{.Alias}}{{end}}), false) AS has_effect,
    last(IF(kind = 'seen', v, NULL), true) OVER ({{$key}}, is_selected ORDER BY slot ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS previous,
    lag(kind) OVER ({{$key}}, is_selected ORDER BY slot) AS kind_before
  FROM {{if .IsExtended}}completed{{else}}resolved{{end}}
),
{{- if .MayRevertScope}}
-- A key whose row the snapshot removes stays open, if its earlier values are outside the scope.
scoped AS (
  SELECT * EXCEPT (kind), origin = 'missing' AND existing.kind = 'seen' AND existing.at = at AS removes_row,
    IF(removes_row AND previous IS NOT NULL AND kind_before <> 'gone' AND is_in_scope IS NULL, 'held', kind) AS kind
  FROM merged {{.BuildScopeJoinSQL "previous."}}
),
{{- end}}
-- The rule itself: which observations start a version.
split AS (
  SELECT *, is_selected AND (kind = 'seen' OR kind = 'held' AND previous IS NOT NULL) AS is_present,
    previous IS NOT NULL AND kind_before <> 'gone' AS was_open,
    is_present AND (NOT was_open OR kind = 'seen' AND (has_effect AND {{.CompareFields "previous" "v" "insert"}}
      OR existing.row IS NOT NULL AND NOT {{.CompareFields "existing.v" "v" "insert"}})) AS starts_version,
    CASE WHEN NOT has_effect THEN existing.was WHEN kind = 'seen' AND previous IS NOT NULL THEN {{template "overwritten cells" .}} END AS was
  FROM {{if .MayRevertScope}}scoped{{else}}merged{{end}}
),
folded AS (
  SELECT *, CAST(count_if(starts_version) OVER running AS INT) AS number, count_if(starts_version) OVER all_rows AS version_count,
    last(IF(starts_version, struct(at, slot, existing.row, IF(has_effect, {{.LoadID}}, existing.load) AS load, IF(has_effect, line, existing.line) AS line), NULL), true) OVER running AS head,
    last(IF(starts_version OR kind = 'seen', struct(greatest(at, existing.seen) AS seen, IF(kind = 'seen', v, previous) AS v, was), NULL), true) OVER running AS tail,
    is_present AND coalesce(lead(starts_version OR NOT is_present) OVER by_time, true) AS ends_version, coalesce(lead(slot) OVER by_time, '~') AS until
    {{- range .Fields}}{{if eq .Action "punch-through"}},
    IF(bool_or(kind = 'seen' AND previous IS NOT NULL AND (has_effect OR was IS NOT NULL) AND NOT previous.{{.Alias}} <=> v.{{.Alias}}) OVER all_rows,
      last(IF(kind = 'seen', struct(v.{{.Alias}}), NULL), true) OVER all_rows, NULL) AS {{.Alias}}_punch
    {{- end}}{{end}}
    {{- range .Fields}}{{if and .IsFixed $.FillsFromDay}},
    IF(count(IF(kind = 'seen', v.{{.Alias}}, NULL)) OVER all_rows = 0, first(retained.v.{{.Alias}}, true) OVER all_rows, NULL) AS {{.Alias}}_pending
    {{- end}}{{end}}
  FROM split
  WINDOW by_time AS ({{$key}}, is_selected ORDER BY slot), running AS ({{$key}}, is_selected ORDER BY slot {{$running}}), all_rows AS ({{$key}}, is_selected ORDER BY slot {{$all_rows}})
),
-- A version keeps its row while its first observation remains. If that is removed, the row is reassigned to the version
-- that an earlier snapshot now holds.
paired AS (
  SELECT *, collect_list(IF(is_present AND was IS NOT NULL, struct({{.BuildTimeBucketSQL "greatest(at, existing.seen)"}} AS slot, was), NULL))
    OVER ({{$key}}, is_selected, number ORDER BY slot {{$running}}) AS overwrite_entries
  {{- if and .IsDated .SnapshotSortTimes}},
    min(IF(is_present AND existing.role = 'held' AND head.row IS NULL, number, NULL)) OVER all_rows AS successor_number,
    last(IF(starts_version, NULL, existing.row), true) OVER all_rows AS unassigned_row
  FROM folded WINDOW all_rows AS ({{$key}}, is_selected ORDER BY slot {{$all_rows}})
  {{- else}}, CAST(NULL AS INT) AS successor_number, IF(false, head.row, NULL) AS unassigned_row FROM folded{{end}}
),
effects AS (
  SELECT *, coalesce(head.row, IF(number = successor_number, unassigned_row, NULL)) AS row,
    coalesce(head.row.valid_from, {{if .IsBackdated}}IF(number = 1, {{.FormatTime .Job.MinDate}}, NULL), {{end}}CAST(head.slot AS {{.GetTimeType}})) AS start_date,
    struct(
    {{- range .Fields}}
      {{if eq .Action "punch-through"}}IF({{.Alias}}_punch IS NULL, {{if and .IsFixed $.FillsFromDay}}coalesce(tail.v.{{.Alias}}, {{.Alias}}_pending){{else}}tail.v.{{.Alias}}{{end}}, {{.Alias}}_punch.{{.Alias}})
      {{- else if .IsMapped}}tail.v.{{.Alias}}{{else}}row.v.{{.Alias}}{{end}} AS {{.Alias}},
    {{- end}}
      {{range $i, $c := .StateColumns}}{{if $i}}, {{end}}tail.v.{{.Alias}}{{end}}) AS final,
    ends_version AND (row IS NULL OR row.valid_from <> start_date OR row.until <> until OR row.number <> number OR {{.CompareFields "row.v" "final" ""}}) AS is_written,
    is_selected AND existing.row IS NOT NULL AND NOT starts_version AND successor_number IS NULL AS removed,
    IF(existing.kind <> 'gone', existing.v, previous) AS old,
    CASE WHEN NOT has_effect THEN NULL
      WHEN kind = 'gone' THEN IF(was_open OR existing.kind <> 'gone', IF(origin = 'gone', 'deleted', 'closed'), NULL)
      WHEN starts_version AND stored_count = 0 AND number = 1 THEN 'new'
      WHEN starts_version AND NOT row.valid_from <=> start_date THEN 'versioned'
      WHEN kind = 'seen' AND old IS NOT NULL AND {{.CompareFields "old" "v" ""}} THEN 'overwritten' END AS effect
  FROM paired
),
-- A row may change only adjacent versions, and is then counted for that change.
aggregated AS (
  SELECT *, bool_or(is_written OR removed) OVER key AS changed, count(effect) OVER key > 0 AS has_outcome,
    max(IF(has_effect AND kind = 'seen', slot, NULL)) OVER key AS attributed_slot, bool_or(has_effect AND kind = 'held' AND starts_version) OVER key AS is_reopened,
    bool_or(has_effect AND kind = 'held' AND existing.kind = 'gone') OVER key AS is_reactivated,
    bool_or(origin = 'expired' AND effect IS NOT NULL) OVER key AND NOT bool_or(is_effective_row AND effect IS NOT NULL) OVER key AS is_expired,
    max(IF(is_restored, effect, NULL)) OVER key AS restored_effect, max(version_count) OVER key > stored_count AS has_more_versions
    {{- if .FillsFromDay}}, max(IF(origin IN ('seen', 'gone'), at, NULL)) OVER key AS last_row_time{{end}}
  FROM effects WINDOW key AS ({{$key}})
)
SELECT {{.FormatKeys}}, at, line, origin, v, old, superseded, removed, has_effect AND existing.kind = 'seen' AS corrects,
  starts_version AND previous IS NOT NULL AND NOT was_open OR is_effective_row AND is_reopened AS returns, ends_version AND number = stored_count + 2 AS gains_versions,
  {{if .IsDated}}has_effect AND origin IN ('seen', 'gone') AND existing.kind = 'seen' AND at = existing.at AND (kind = 'gone' OR {{if .IsExtended}}{{template "contradicts replaced row" .}}{{else}}{{.CompareFields "existing.v" "v" "insert"}}{{end}})
  {{- else}}false{{end}} AS contradicts,
  {{if .IsDated}}has_effect AND origin IN ('seen', 'gone') AND slot > {{.FutureThreshold}}{{else}}false{{end}} AS future,
  {{- if .IsExtended}}
  source_row.v AS source_values, has_effect AND kind = 'seen' AND {{template "ignores change" .}} AS ignores_change,
  {{- end}}
  CASE WHEN is_late THEN 'late'
    {{- /* The table does not say which loads supplied a row, so these cannot be ranked. */}}
    {{- if .HasLaterLoads}}
    WHEN has_effect AND origin IN ('seen', 'gone') AND existing.role IN ('self', 'last_observed') AND at = existing.at THEN 'late'
    {{- end}}
    {{- if and .IsCorrection .MayShareRowTimes}}
    WHEN has_effect AND {{$snapshotLevel}} AND existing.role IN ('self', 'last_observed') AND at = existing.at THEN 'late'
    {{- end}}
    {{- /* Nor does it say which other loads of the time bucket lacked the key, or what values they gave it. */}}
    {{- if and .MayRevertScope (gt .SameBucketLoadCount 1)}}
    WHEN removes_row AND ({{.IsLaterInBucket}} OR kind = 'held') THEN 'late'
    {{- end}}
    {{- if .MayRevertScope}}
    WHEN removes_row AND kind = 'held' AND changed THEN 'closed'
    {{- end}}
    WHEN origin NOT IN ('seen', 'gone') THEN IF(changed AND effect = 'closed' AND NOT is_expired, effect, NULL)
    WHEN NOT changed THEN 'unchanged'
    WHEN effect IS NOT NULL THEN effect
    WHEN is_effective_row AND restored_effect IS NOT NULL THEN restored_effect
    WHEN is_effective_row AND is_reopened THEN 'versioned'
    WHEN is_effective_row AND is_expired THEN 'deleted'
    WHEN NOT has_outcome AND (has_effect AND slot = attributed_slot OR attributed_slot IS NULL AND is_effective_row AND is_reactivated) THEN IF(has_more_versions, 'versioned', 'overwritten')
    {{- /* A row that a delete supersedes can still fill a fixed field. */}}
    {{- if .FillsFromDay}}
    WHEN NOT has_outcome AND attributed_slot IS NULL AND NOT coalesce(is_reactivated OR is_reopened, false) AND at = last_row_time THEN 'overwritten'
    {{- end}}
    ELSE 'unchanged' END AS outcome,
  CASE WHEN ends_version THEN 'version' WHEN is_selected AND kind = 'gone' AND (role = 'self' AND NOT is_incoming OR retained IS NOT NULL
    {{- if .IsDated}} OR is_incoming AND (origin NOT IN ('missing', 'expired') OR existing.seen IS NOT NULL){{end}}) THEN 'delete' END AS write_kind,
  IF(ends_version, row.sk, NULL) AS sk, number, until, coalesce(retained.v, final) AS final, retained.at AS superseded_at, head.load, head.line AS first_line, is_written, row.inserted, row.updated, start_date AS valid_from,
  IF(ends_version, head.at, at) AS since, IF(ends_version, nullif(tail.seen, head.at), existing.seen) AS seen,
  IF(ends_version, tail.was, nullif(concat(''{{range .Fields}}{{if and .IsFixed $.FillsFromDay}}, IF({{.Alias}}_pending IS NULL, '', '"{{.Alias}}_pending":'){{end}}{{end}}), '')) AS was,
  IF(ends_version, nullif(concat_ws('', head.row.overwrites,
    transform(filter(overwrite_entries, s -> s.slot < {{.BuildTimeBucketSQL "tail.seen"}}), s -> concat(s.slot, '\t', s.was, '\n'))), ''), NULL) AS overwrites
FROM aggregated WHERE is_incoming OR ends_version OR removed OR retained IS NOT NULL OR kind = 'gone' AND role = 'self'
{{- end}}

{{/* The cells of the previous observation that the observation v overwrites, as JSON. */}}
{{define "overwritten cells" -}}
nullif(to_json(map_from_entries(filter(array(
      {{- range .Fields}}{{if .IsMapped}}
      IF({{if ne .Action "punch-through"}}starts_version OR {{end}}previous.{{.Alias}} <=> v.{{.Alias}}, NULL, struct('{{.Alias}}' AS name, CAST(previous.{{.Alias}} AS STRING) AS cell)),
      {{- if eq .Action "punch-through"}}
      IF(previous.{{.Alias}} <=> v.{{.Alias}}, NULL, struct('{{.Alias}}_punched' AS name, '' AS cell)),
      {{- end}}
      {{- end}}{{end}}
      {{- range $i, $c := .StateColumns}}{{if $i}},{{end}}
      IF(starts_version OR previous.{{.Alias}} <=> v.{{.Alias}}, NULL, struct('{{.Alias}}' AS name, CAST(previous.{{.Alias}} AS STRING) AS cell))
      {{- end}}), e -> e IS NOT NULL))), '{}')
{{- end}}

{{/* The fast path, with one window instead of many. The load has one observation for each key, later than all stored ones,
so the result depends only on the key's latest version. */}}
{{define "plan in order" -}}
{{template "store plan" .}}
WITH combined AS (
  SELECT {{.FormatKeys}}, NULL AS incoming,
    struct(sk, number, valid_from, {{template "exclusive end" .}} AS until, inserted, updated, since, seen, was, load, line,
      overwrites, {{template "all overwrites" .}} AS all_overwrites, {{template "field struct" .}} AS v) AS row
  FROM {{template "backing table" .}} d LEFT SEMI JOIN {{template "affected keys" .}} s ON {{template "key equality" .}}
  {{- if .IsExtended}} WHERE logged_kind IS NULL{{end}}
  UNION ALL
  SELECT {{.FormatKeys}}, struct(kind, line, v), NULL FROM {{template "observed rows"}}
),
{{- if .IsExtended}}
incomplete AS (
  SELECT *, coalesce(row.v, incoming.v) AS v, coalesce(incoming.kind, 'seen') AS kind, coalesce(row.v, IF(incoming.kind = 'seen', incoming.v, NULL)) AS input,
    row IS NOT NULL AS is_complete, true AS is_selected, coalesce(row.since, '~') AS slot
  FROM combined
),
{{template "complete rows" .}}
recombined AS (SELECT {{.FormatKeys}}, row, IF(is_complete, NULL, struct(kind, incoming.line, v, incoming.v AS source_values)) AS incoming FROM completed),
{{- end}}
with_context AS (
  SELECT {{.FormatKeys}}, row, {{if .BackingTable}}last(incoming, true) OVER all_rows AS incoming, last(row, true) OVER all_rows{{else}}incoming, row{{end}} AS latest
  FROM {{if .IsExtended}}recombined{{else}}combined{{end}}
  WINDOW all_rows AS (PARTITION BY {{.FormatKeys}} ORDER BY row.number ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
),
split AS (
  SELECT {{.FormatKeys}}, row, row IS NULL AS is_incoming, incoming.kind AS origin, incoming.line, incoming.v, latest.v AS previous, latest.number AS stored_count,
    incoming.kind = 'seen' AS is_present, latest.until <=> '~' AS was_open,
    is_present AND (NOT was_open OR {{.CompareFields "latest.v" "incoming.v" "insert"}}) AS starts_version,
    IF(row IS NULL, starts_version, row.until = '~' AND is_present AND NOT starts_version) AS takes_values{{if .IsExtended}}, incoming.source_values{{end}}
  FROM with_context
),
effects AS (
  SELECT *, IF(is_incoming OR takes_values, '~', least(row.until, {{.BuildTimeBucketSQL .AsOfTime}})) AS until, struct(
    {{- range .Fields}}
      {{if .IsMapped}}IF(takes_values{{if eq .Action "punch-through"}} OR is_present AND NOT previous.{{.Alias}} <=> v.{{.Alias}}{{end}}, v.{{.Alias}}, row.v.{{.Alias}}){{else}}row.v.{{.Alias}}{{end}} AS {{.Alias}},
    {{- end}}
      {{range $i, $c := .StateColumns}}{{if $i}}, {{end}}IF(takes_values, v.{{.Alias}}, row.v.{{.Alias}}) AS {{.Alias}}{{end}}) AS final
  FROM split
)
SELECT {{.FormatKeys}}, {{.AsOfTime}} AS at, line, origin, IF(is_incoming AND {{.KeepsValues}}, v, NULL) AS v, IF(is_incoming AND {{.KeepsValues}}, previous, NULL) AS old,
  false AS superseded, false AS removed, false AS corrects, false AS gains_versions, false AS contradicts, false AS future, starts_version AND stored_count > 0 AND NOT was_open AS returns,
  {{- if .IsExtended}}
  IF(is_incoming, source_values, NULL) AS source_values, is_incoming AND is_present AND {{template "ignores change" .}} AS ignores_change,
  {{- end}}
  CASE WHEN NOT is_incoming THEN NULL
    WHEN starts_version THEN IF(stored_count IS NULL, 'new', 'versioned')
    WHEN is_present THEN IF({{.CompareFields "previous" "v" ""}}, 'overwritten', 'unchanged')
    WHEN origin = 'gone' THEN IF(was_open, 'deleted', 'unchanged')
    WHEN was_open THEN 'closed' END AS outcome,
  IF(starts_version OR NOT is_incoming, 'version', NULL) AS write_kind, row.sk, coalesce(row.number, stored_count + 1, 1) AS number, until, final,
  IF(is_incoming, {{.LoadID}}, row.load) AS load, IF(is_incoming, line, row.line) AS first_line, row.inserted, row.updated,
  is_incoming OR row.until <> until OR {{.CompareFields "row.v" "final" ""}} AS is_written,
  coalesce(row.valid_from, {{if .IsBackdated}}IF(stored_count IS NULL, {{.FormatTime .Job.MinDate}}, NULL), {{end}}CAST({{.BuildTimeBucketSQL .AsOfTime}} AS {{.GetTimeType}})) AS valid_from,
  coalesce(row.since, {{.AsOfTime}}) AS since, IF(takes_values AND NOT is_incoming, {{.AsOfTime}}, row.seen) AS seen,
  IF(takes_values AND previous IS NOT NULL, {{template "overwritten cells" .}}, row.was) AS was,
  IF(takes_values, row.all_overwrites, row.overwrites) AS overwrites, CAST(NULL AS STRING) AS superseded_at
FROM effects
{{- end}}
