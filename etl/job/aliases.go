package job

import (
	"cmp"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// Alias makes the rows and facts of one natural key count as another's.
type Alias struct{ OldKey, NewKey Key }

func (a Alias) clone() Alias { return Alias{slices.Clone(a.OldKey), slices.Clone(a.NewKey)} }

func (a *Alias) readYAML(n *node) error {
	return n.readMap(map[string]nodeReader{"from": a.OldKey.readYAML, "to": a.NewKey.readYAML})
}

func (a Alias) formatYAML() string {
	return mapEntries{}.withYAML("from", a.OldKey.formatYAML()).withYAML("to", a.NewKey.formatYAML()).formatFlowMap()
}

// AliasMap maps an encoded natural key to the encoded key that it counts as, at the end of any chain of aliases.
type AliasMap map[string]string

// Resolve returns the encoded key that key counts as.
func (m AliasMap) Resolve(key string) string { return cmp.Or(m[key], key) }

// BuildAliasMap returns the aliases of a valid job, with each key's parts in the order of Keys.
func (j *Job) BuildAliasMap() AliasMap {
	aliases, _ := j.parseAliases()
	return aliases
}

func (j *Job) checkAliases() *fault.Error {
	_, err := j.parseAliases()
	return err
}

func (j *Job) parseAliases() (AliasMap, *fault.Error) {
	direct := make(AliasMap, len(j.Aliases))
	oldKeys := make([]string, len(j.Aliases))
	for i, alias := range j.Aliases {
		oldKey, oldErr := j.encodeAliasKey(alias.OldKey)
		newKey, newErr := j.encodeAliasKey(alias.NewKey)
		if err := cmp.Or(oldErr, newErr); err != nil {
			return nil, err
		}
		if other, isRepeated := direct[oldKey]; isRepeated && other != newKey {
			return nil, newSettingError("aliases", "two aliases give %s different new keys", alias.OldKey.formatYAML()).WithHint("Remove one of them.")
		}
		direct[oldKey], oldKeys[i] = newKey, oldKey
	}
	resolved := make(AliasMap, len(direct))
	for i, oldKey := range oldKeys {
		key := oldKey
		for stepCount := 0; direct[key] != ""; stepCount++ {
			if stepCount == len(direct) {
				return nil, newSettingError("aliases", "the aliases from %s form a cycle", j.Aliases[i].OldKey.formatYAML()).
					WithHint("Remove one, so that they end at the key to keep.")
			}
			key = resolved.Resolve(direct[key])
		}
		resolved[oldKey] = key
	}
	return resolved, nil
}

func (j *Job) encodeAliasKey(parts Key) (string, *fault.Error) {
	if len(parts) != len(j.Keys) {
		return "", newSettingError("aliases", "an alias needs from and to, each with %s", fault.FormatCount(len(j.Keys), "key part")).
			WithHint("Write it like {from: S1, to: S9}, or for a key of two columns {from: [S1, North], to: [S9, North]}.")
	}
	if !slices.ContainsFunc(parts, func(part string) bool { return value.NormalizeCell(part) != "" }) {
		return "", newSettingError("aliases", "an alias has an empty key")
	}
	var encoded []byte
	for i, part := range parts {
		parser, _ := value.NewParser(j.Keys[i].Type, value.Format{})
		v, err := parser.Parse(value.NormalizeCell(part))
		if err != nil {
			return "", newSettingError("aliases", "in an alias, %w", err).WithColumn(j.Keys[i].Name)
		}
		encoded = v.Append(encoded)
	}
	return string(encoded), nil
}
