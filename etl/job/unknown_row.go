package job

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// ParseUnknownLabel returns the column's value in the unknown row, which is NULL if it has no label.
func (c Column) ParseUnknownLabel() (value.Value, error) {
	parser, err := value.NewParser(c.Type, value.Format{})
	if err != nil || c.UnknownLabel == "" {
		return value.Value{}, err
	}
	return parser.Parse(value.NormalizeCell(c.UnknownLabel))
}

// FormatUnknownLabels returns the labels of the unknown row as a YAML mapping, or "" if it has none.
func (j *Job) FormatUnknownLabels() string {
	var labels mapEntries
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		if c.UnknownLabel != "" && j.HasUnknownRow {
			labels = labels.withYAML(formatScalar(c.Name), formatScalar(c.UnknownLabel))
		}
	}
	return labels.formatFlowMap()
}

func (j *Job) newUnknownRowSetting() setting {
	s := setting{name: "unknown_row", yamlValue: " " + strconv.FormatBool(j.HasUnknownRow)}
	if labels := j.FormatUnknownLabels(); labels != "" {
		s.yamlValue = " " + labels
	}
	s.read = func(n *node) error {
		if n.kind != mapNode && readBool(&j.HasUnknownRow)(n) != nil {
			return n.newError("unknown_row must be true or false, or give labels").WithHint("Write labels like unknown_row: {name: Unknown}.")
		}
		return nil
	}
	return s
}

// readUnknownLabels must follow the reading of the keys and fields, which may come later in the file.
func (j *Job) readUnknownLabels(root *node) error {
	index := slices.IndexFunc(root.items, func(n *node) bool { return n.name == "unknown_row" && n.kind == mapNode })
	if index < 0 {
		return nil
	}
	for _, item := range root.items[index].items {
		var target *Column
		var names []string
		for _, columns := range [][]Column{j.Keys, j.Fields} {
			for i := range columns {
				names = append(names, columns[i].Name)
				if strings.EqualFold(columns[i].Name, item.name) {
					target = &columns[i]
				}
			}
		}
		if target == nil {
			return item.newError("unknown_row labels %s, which is not a key or a field", fault.Quote(item.name)).WithHint("%s", formatSuggestion(item.name, names))
		}
		if err := readText(&target.UnknownLabel)(item); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) checkUnknownLabels() *fault.Error {
	if j.FormatUnknownLabels() == "" {
		return nil
	}
	if IsAddress(j.ResolveDatabase()) {
		return newSettingError("unknown_row", "labels for the unknown row are not available on Spark").
			WithHint("Set unknown_row: true, and use coalesce in your queries.")
	}
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		if _, err := c.ParseUnknownLabel(); err != nil {
			return newSettingError("unknown_row", "in unknown_row, %w", err).WithColumn(c.Name).WithHint("Give it a label of its type, %s, or none.", c.Type)
		}
	}
	return nil
}
