package spark

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/journal"
)

const (
	// The formats of the manifest, and of the columns that the view hides.
	baseFormatVersion     = 2
	extendedFormatVersion = 3 // adds what optional, ignore_null, fixed and previous need

	ownerKey         = "dimly.table"
	formatVersionKey = "dimly.format"
	partCountKey     = "dimly.parts"
	partKeyFormat    = "dimly.part.%d"
)

// manifest is the metadata in a table's properties: its columns, and the loads that produced it.
type manifest struct {
	Job           string         `json:"job"`
	Jobs          []string       `json:"jobs"` // the Job of each load; format 1 has none
	Columns       []column       `json:"columns"`
	Loads         []journal.Load `json:"loads"`
	EarlierTables []string       `json:"earlier"` // the tables that undo can restore, the newest first
	LastSK        int64          `json:"last_key"`
	VersionCount  int            `json:"versions"`
	HasUnknownRow bool           `json:"unknown"`
	UndoCounts    undoCounts     `json:"reversal"`

	HasSupersededRows bool `json:"superseded,omitempty"` // it may have tombstones, even if no load was dated

	formatVersion int // of its table
}

// undoCounts counts the rows that undoing a load changes.
type undoCounts struct {
	RemovedCount  int `json:"removed"`
	RestoredCount int `json:"restored"`
}

// formatProperties returns the manifest as TBLPROPERTIES, in parts that fit any metastore's size limit.
func (l manifest) formatProperties(table string) string {
	const maxPartBytes = 1950
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// Neither call can fail on plain data and a buffer.
	_ = json.NewEncoder(w).Encode(l)
	_ = w.Close()
	var pairs []string
	addProperty := func(name, content string) { pairs = append(pairs, formatProperty(name, content)) }
	for part := range slices.Chunk(packed.Bytes(), maxPartBytes) {
		addProperty(fmt.Sprintf(partKeyFormat, len(pairs)), string(part))
	}
	addProperty(partCountKey, strconv.Itoa(len(pairs)))
	addProperty(formatVersionKey, strconv.Itoa(l.formatVersion))
	addProperty(ownerKey, table)
	return strings.Join(pairs, ", ")
}

// formatProperty encodes the value in hex, since Spark redacts any that contains a word such as "url" or "token".
func formatProperty(name, content string) string {
	return quoteString(name) + " = " + quoteString(hex.EncodeToString([]byte(content)))
}

func (c *conn) readProperties(ctx context.Context, table string) (map[string]string, error) {
	properties := map[string]string{}
	return properties, c.runQuery(ctx, "SHOW TBLPROPERTIES "+table, func(r resultRow) error {
		if decoded, err := hex.DecodeString(r[1].Raw()); err == nil {
			properties[r[0].Raw()] = string(decoded)
		}
		return nil
	})
}

func (s *dimension) readManifest(ctx context.Context, table string) (m manifest, err error) {
	properties, err := s.conn.readProperties(ctx, s.qualifyName(table))
	if err != nil {
		return m, err
	}
	m.formatVersion, _ = strconv.Atoi(properties[formatVersionKey])
	if m.formatVersion < 1 || m.formatVersion > extendedFormatVersion {
		return m, fault.New(fault.Failure, "the journal in %s has the format %s, and this dimly reads up to %d",
			table, fault.Quote(properties[formatVersionKey]), extendedFormatVersion).
			WithLocation(s.Job.Database, 0).WithHint("Use the dimly that loaded it.")
	}
	var packed strings.Builder
	parts, _ := strconv.Atoi(properties[partCountKey])
	for i := range parts {
		packed.WriteString(properties[fmt.Sprintf(partKeyFormat, i)])
	}
	r, err := gzip.NewReader(strings.NewReader(packed.String()))
	if err != nil || json.NewDecoder(r).Decode(&m) != nil {
		return m, fault.New(fault.Failure, "%w in the properties of %s", journal.ErrCorrupt, table).WithLocation(s.Job.Database, 0)
	}
	for i := range m.Loads {
		m.Loads[i].ID = i + 1
	}
	for len(m.Jobs) < len(m.Loads) {
		m.Jobs = append(m.Jobs, m.Job)
	}
	return m, nil
}
