package job

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

func isMissingFile(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// listSettings returns the top-level settings of j's kind, bound to j, in output order.
func (j *Job) listSettings() []setting {
	settings := j.listDimensionSettings()
	if !j.IsFact() {
		return settings
	}
	findSetting := func(name string) setting {
		return settings[slices.IndexFunc(settings, func(s setting) bool { return s.name == name })]
	}
	keys := setting{name: "keys", read: skipNone(j.readKeys), example: "[order_id]", startsParagraph: true,
		help: "a row loaded again replaces the stored one; without keys, rows are appended"}
	if len(j.Keys) > 0 {
		keys.yamlValue = j.formatKeys()
	}
	return []setting{
		j.newKindSetting(), findSetting("database"), findSetting("table"), findSetting("source"), keys,
		newColumnSetting("event_date", &j.EventDate, "order_date").withHelp("the field that dates each fact; without it, facts take the open versions"),
		{name: "fields", read: j.readFactFields, yamlValue: j.formatFactFields(), example: "{amount: {type: decimal}}", help: "each with {from, type}"},
		{name: "dimensions", read: skipNone(j.readLinks), yamlValue: j.formatLinks(), example: "{store_sk: {job: stores.yaml, match: store_id}}",
			help: "columns to add: {job, match, date, on_miss} or {calendar}"},
		findSetting("bad_rows"), findSetting("steps"), findSetting("unresolved"),
	}
}

// listDefaultSettings returns the settings that listSettings returns, with their default values.
func (j *Job) listDefaultSettings() []setting {
	defaults := New()
	defaults.Kind = j.Kind
	settings := defaults.listSettings()
	if j.IsFact() {
		settings[0] = New().newKindSetting()
	}
	return settings
}

func (j *Job) newKindSetting() setting {
	return newChoiceSetting("kind", &j.Kind, []Kind{DimensionKind, FactKind})
}

// buildReaders reads the kind of the document root, and returns the readers of that kind's settings. A setting of the
// other kind gets a reader that refuses it.
func (j *Job) buildReaders(root *node) (map[string]nodeReader, error) {
	readers := map[string]nodeReader{"kind": j.newKindSetting().read}
	if kind := root.findChild("kind"); kind != nil {
		if err := readers["kind"](kind); err != nil {
			return nil, err
		}
	}
	for _, s := range j.listSettings() {
		readers[s.name] = s.read
	}
	other, hint := NewFact(), "Add kind: fact, or remove it."
	if j.IsFact() {
		other, hint = New(), "Remove it, or move it to the dimension's job."
	}
	for _, s := range other.listSettings() {
		if item := root.findChild(s.name); item != nil && readers[s.name] == nil {
			return nil, item.newError("%s is a setting of a %s job, and this is a %s job", s.name, other.Kind, j.Kind).WithHint("%s", hint)
		}
	}
	return readers, nil
}

func (j *Job) readFactFields(n *node) error {
	if n.kind != mapNode && !n.isNone() {
		return n.newError("fields takes the settings of each column").WithHint("Write it like fields: {store_id: {type: text}, amount: {type: decimal}}.")
	}
	for _, item := range n.items {
		field := Column{Name: item.name, Type: value.Text, Action: Insert}
		if located, ok := errors.AsType[*fault.Error](field.readFactYAML(item)); ok {
			return located.WithColumn(field.Name).WithSetting("fields")
		}
		j.Fields = append(j.Fields, field)
	}
	return nil
}

// readFactYAML reads {from, type}, a type alone, or nothing.
func (c *Column) readFactYAML(n *node) error {
	const hint = "A fact has no history. Give the field only from and type, as in {type: text}."
	readType := readChoice(&c.Type, value.ListTypes()...)
	switch {
	case n.isNone():
		return nil
	case n.kind != mapNode && readChoice(new(Action), listActions()...)(n) == nil:
		return n.newError("the action %s is for a field of a dimension, and this is a fact job", n.text).WithHint(hint)
	case n.kind != mapNode:
		short := *n
		short.name = "type"
		return readType(&short)
	}
	for _, name := range []string{"action", "of", "optional", "ignore_null"} {
		if item := n.findChild(name); item != nil {
			return item.newError("%s is a setting of a dimension's field, and this is a fact job", name).WithHint(hint)
		}
	}
	return n.readMap(c.buildReaders("type", readType))
}

func (j *Job) formatFactFields() string {
	var b strings.Builder
	for _, field := range j.Fields {
		entries := mapEntries{}
		if len(field.SourceNames) > 0 {
			entries = entries.withYAML("from", formatScalarOrList(field.SourceNames))
		}
		b.WriteString("\n  " + formatScalar(field.Name) + ": " + entries.withText("type", string(field.Type)).formatFlowMap())
	}
	return b.String()
}

func (j *Job) readLinks(n *node) error {
	if n.kind != mapNode {
		return n.newError("dimensions takes an entry for each column to add").
			WithHint("Write it like dimensions: {store_sk: {job: stores.yaml, match: store_id}}.")
	}
	for _, item := range n.items {
		link := Link{Column: item.name, MissPolicy: UnknownOnMiss}
		err := item.readMap(map[string]nodeReader{
			"job": readText(&link.JobPath), "match": link.readMatches, "date": readText(&link.DateField),
			"on_miss": readChoice(&link.MissPolicy, ListMissPolicies()...), "calendar": readText(&link.CalendarTable),
		})
		if onMiss := item.findChild("on_miss"); err == nil && onMiss != nil && link.IsCalendar() {
			err = onMiss.newError("a calendar has every date, so it takes no on_miss").WithHint("Remove it.")
		}
		if located, ok := errors.AsType[*fault.Error](err); ok {
			return located.WithColumn(link.Column).WithSetting("dimensions")
		}
		j.Links = append(j.Links, link)
	}
	return nil
}

// readMatches reads a shared name, a mapping from fields to keys, or a list of either.
func (l *Link) readMatches(n *node) error {
	for _, item := range n.listItems() {
		pairs := item.items
		if item.kind != mapNode {
			shared := *item
			shared.name = item.text
			pairs = []*node{&shared}
		}
		for _, pair := range pairs {
			match := Match{Field: pair.name}
			if err := readText(&match.DimensionKey)(pair); err != nil {
				return err
			}
			l.Matches = append(l.Matches, match)
		}
	}
	return nil
}

func (l Link) formatMatches() string {
	if len(l.Matches) == 0 {
		return ""
	}
	if !slices.ContainsFunc(l.Matches, func(m Match) bool { return m.Field != m.DimensionKey }) {
		return formatScalarOrList(mapSlice(l.Matches, func(m Match) string { return m.Field }))
	}
	pairs := mapSlice(l.Matches, func(m Match) string { return formatScalar(m.Field) + ": " + formatScalar(m.DimensionKey) })
	if fields := mapSlice(l.Matches, func(m Match) string { return m.Field }); len(slices.Compact(slices.Sorted(slices.Values(fields)))) < len(fields) {
		return "[{" + strings.Join(pairs, "}, {") + "}]" // a mapping cannot repeat a field
	}
	return mapEntries(pairs).formatFlowMap()
}

func (j *Job) formatLinks() string {
	var b strings.Builder
	for _, link := range j.Links {
		entries := mapEntries{}.withText("job", link.JobPath).withText("calendar", link.CalendarTable).
			withYAML("match", link.formatMatches()).withText("date", link.DateField)
		if link.MissPolicy != UnknownOnMiss && !link.IsCalendar() {
			entries = entries.withText("on_miss", string(link.MissPolicy))
		}
		b.WriteString("\n  " + formatScalar(link.Column) + ": " + entries.formatFlowMap())
	}
	return b.String()
}
