package picker

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"dimly/etl"
)

// EntryKind is the type of a directory entry, inferred from its name. Entries are sorted by kind.
type EntryKind int

// The kinds of entry.
const (
	JobFile EntryKind = iota
	DataFile
	DatabaseFile
	PipelineFile
	Directory
	OtherFile
)

// DetectKind infers the Kind from the extension of name.
func DetectKind(name string) EntryKind {
	if etl.IsPipeline(name) {
		return PipelineFile
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		return JobFile
	case ".csv", ".tsv", ".psv", ".txt", ".gz", ".xlsx", ".xlsm", ".parquet", ".json", ".jsonl", ".ndjson":
		return DataFile
	case ".db", ".sqlite", ".sqlite3":
		return DatabaseFile
	}
	return OtherFile
}

// Entry is a file or directory.
type Entry struct {
	Name string
	Kind EntryKind
	Size int64
}

// FormatNote returns the entry's kind or size, for display.
func (e Entry) FormatNote() string {
	kindNames := map[EntryKind]string{JobFile: "job", DatabaseFile: "database", PipelineFile: "pipeline, to import", Directory: "directory"}
	return cmp.Or(kindNames[e.Kind], humanize.Bytes(uint64(e.Size)))
}

// ListDirectory returns the entries of dir, sorted by kind and then by name.
func ListDirectory(dir string) ([]Entry, error) {
	dirEntries, err := os.ReadDir(filepath.Clean(ExpandPath(dir)))
	var entries []Entry
	for _, f := range dirEntries {
		info, err := os.Stat(filepath.Join(ExpandPath(dir), f.Name()))                           // follows symbolic links
		if err != nil || strings.HasPrefix(f.Name(), ".") || strings.HasPrefix(f.Name(), "~$") { // the latter is a lock file of Excel
			continue
		}
		entry := Entry{f.Name(), DetectKind(f.Name()), info.Size()}
		if info.IsDir() {
			entry.Kind = Directory
		}
		entries = append(entries, entry)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return int(a.Kind - b.Kind) })
	return entries, err
}

// ExpandPath expands a leading ~, and removes the quotes that a terminal adds on drag and drop.
func ExpandPath(path string) string {
	if len(path) > 1 && (path[0] == '\'' || path[0] == '"') && path[len(path)-1] == path[0] {
		path = path[1 : len(path)-1]
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// AbbreviatePath replaces the home directory at the start of path with ~.
func AbbreviatePath(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, home+string(filepath.Separator)) {
		return "~" + path[len(home):]
	}
	return path
}
