package pdi

import (
	"cmp"
	"context"
	"encoding/base64"
	"os"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
)

// metadataFieldOptions name the fields that Text file input adds about the file.
const metadataFieldOptions = `shortFileFieldName pathFieldName hiddenFieldName lastModificationTimeFieldName uriNameFieldName
	rootUriNameFieldName extensionFieldName sizeFieldName file_error_field file_error_message_field
	error_count_field error_fields_field error_text_field`

// convertFileInput converts CSV file input and Text file input.
func (s *stream) convertFileInput() {
	s.resolveSourcePath()
	s.convertFileLayout()
	s.declareFields(s.matchHeader())
	s.hasUnlistedFields = len(s.fields) == 0
	for _, added := range [][2]string{{"include_filename", "filename_field"}, {"include", "include_field"}, {"rownum", "rownum_field"}} {
		if name, enabled := s.currentStep.readText(added[1]), s.currentStep.readFlagOr(added[0], added[0] == "rownum"); name != "" && enabled {
			s.addField(name, newErrorExpr("a job has no column for a file's name or a row's number"))
		}
	}
	for option := range strings.FieldsSeq(metadataFieldOptions) {
		if name := s.currentStep.readText(option); name != "" {
			s.addField(name, newErrorExpr("a job has no column for a file's properties or errors"))
		}
	}
}

func (s *stream) resolveSourcePath() {
	files := slices.Concat(s.currentStep.findAll("filename"), s.currentStep.findAll("file/name"), s.currentStep.findAll("files/file/name"))
	s.currentStep.ignoreOptions("filename file/name files/file/name")
	files = slices.DeleteFunc(files, func(e *element) bool { return strings.TrimSpace(e.Content) == "" })
	if mask := s.currentStep.readText("file/filemask", "files/file/filemask"); len(files) == 0 || mask != "" || len(s.currentStep.inputs) > 0 {
		s.addNote(s.currentStep, "it names no one file; set source, or give the files to dimly load")
		return
	}
	var isOriginalPath bool
	s.source.Path, isOriginalPath = s.resolvePath(files[0].Content)
	if !isOriginalPath {
		s.addNote(s.currentStep, "%s is not on this machine, so the job reads %s", fault.Quote(redactSecrets(files[0].Content)), s.source.Path)
	}
	if len(files) > 1 {
		s.addUnresolved("it reads %s, and the job names only the first; give them all to dimly load", fault.FormatCount(len(files), "file"))
	}
}

func (s *stream) convertFileLayout() {
	e := s.currentStep
	// Java has names of its own for two families of encodings.
	encoding := regexp.MustCompile(`(?i)^(?:cp|ms)(125\d)$`).ReplaceAllString(s.expandVariables(e.readText("encoding")), "windows-$1")
	if !s.trySetSource(func(c *job.Source) { c.Encoding = strings.Replace(encoding, "ISO8859_", "ISO-8859-", 1) }) {
		s.addUnresolved("the encoding %s is not known; convert the file to UTF-8", fault.Quote(encoding))
	}
	separator := s.expandVariables(e.readText("separator"))
	if !s.trySetSource(func(c *job.Source) { c.Delimiter = separator }) {
		s.addUnresolved("the separator %s is not one character; save the file with commas", fault.Quote(separator))
	}
	s.source.AllowsShortRows = e.stepType != "csvinput"
	compression, fileTypes := e.readCode("file/compression", "compression"), enumValues{"csv", "fixed"}
	for _, option := range []struct {
		isSupported bool
		name        string
	}{
		{s.convertEnclosure(), "enclosure " + e.readText("enclosure")},
		{s.convertEscape(), "escape character"},
		{s.convertFooter(), "footer"},
		{s.convertLineFilters(), "line filter"},
		{cmp.Or(e.readEnum("file/type", fileTypes), e.readEnum("file_type", fileTypes)) != "fixed", "fixed-width layout"},
		{compression == "" || compression == "gzip", "compression"},
		{!e.readFlag("line_wrapped"), "wrapped layout"},
		{!e.readFlag("layout_paged"), "paged layout"},
		{e.readInt("limit", 0) <= 0, "row limit"},
	} {
		if !option.isSupported {
			s.addUnresolved("its %s is not carried over; prepare the file as plain CSV", option.name)
		}
	}
	// PDI counts the header lines before it applies the line filters.
	if lineCount := e.readInt("nr_headerlines", 1); !e.readFlag("header") || lineCount < 1 {
		s.source.IsHeaderless = true
	} else if lineCount > 1 || s.source.CommentPrefix != "" {
		s.source.HeaderRow = lineCount
	}
	if e.readFlag("error_ignored") {
		s.addNote(e, "it ignores errors; here a bad row refuses the load, unless bad_rows is skip")
	}
}

// trySetSource applies update to the source's settings if the result is valid, and reports whether it is.
func (s *stream) trySetSource(update func(*job.Source)) bool {
	settings := s.source
	update(&settings)
	if settings.Validate() != nil {
		return false
	}
	s.source = settings
	return true
}

func (s *stream) convertEnclosure() bool {
	enclosure := s.expandVariables(s.currentStep.readText("enclosure"))
	isDefault := enclosure == `"` || s.isHop && s.currentStep.findFirst("enclosure") == nil
	return isDefault || s.trySetSource(func(c *job.Source) { c.Quote = cmp.Or(enclosure, job.NoQuote) })
}

func (s *stream) convertEscape() bool {
	escape := s.expandVariables(s.currentStep.readText("escapechar"))
	isDoubledQuote := escape == cmp.Or(s.source.Quote, `"`) // the default
	return isDoubledQuote || s.trySetSource(func(c *job.Source) { c.Escape = escape })
}

func (s *stream) convertFooter() bool {
	lineCount := s.currentStep.readInt("nr_footerlines", 1)
	return !s.currentStep.readFlag("footer") || s.trySetSource(func(c *job.Source) { c.FooterRowCount = max(lineCount, 0) })
}

// convertLineFilters converts one filter that skips the lines with a prefix to the comment setting.
// PDI ignores case in the prefix and a job does not, so it must have no cased letter.
func (s *stream) convertLineFilters() bool {
	isSupported := true
	for _, filter := range s.currentStep.findAll("filters/filter") {
		prefix := s.expandVariables(decodeFilterString(filter.readText("filter_string")))
		position, stopsReading := filter.readInt("filter_position", -1), filter.readFlag("filter_is_last_line")
		isPositive := filter.readFlag("filter_is_positive")
		if prefix == "" && !isPositive {
			continue
		}
		isComment := position == 0 && !stopsReading && !isPositive && toUpper(prefix) == strings.ToLower(prefix)
		if !isComment || s.source.CommentPrefix != "" || !s.trySetSource(func(c *job.Source) { c.CommentPrefix = prefix }) {
			isSupported = false
		}
	}
	return isSupported
}

func decodeFilterString(saved string) string {
	encoded, isEncoded := strings.CutPrefix(saved, "Base64: ")
	if decoded, err := base64.StdEncoding.DecodeString(encoded); isEncoded && err == nil {
		return string(decoded)
	}
	return saved
}

// matchHeader returns the file's column for each field. Text file input matches by position, and CSV file input by exact
// name and then by position, but a job matches only by name.
func (s *stream) matchHeader() []string {
	names := s.listDeclaredNames()
	header := s.readFileHeader()
	if s.source.IsHeaderless {
		// columns must name every column, including those after the step's last field.
		if s.trySetSource(func(c *job.Source) { c.Columns = slices.Concat(names, header[min(len(names), len(header)):]) }) {
			return names
		}
	}
	if header == nil {
		s.addNote(s.currentStep, "%s could not be read, so check that its header has the step's field names", s.source.Path)
		return names
	}
	byName := s.currentStep.stepType == "csvinput" && !s.isHop
	unmatched := slices.DeleteFunc(slices.Clone(header), func(column string) bool { return byName && slices.Contains(names, column) })
	columns := slices.Clone(names)
	for i, name := range names {
		if len(unmatched) > 0 && (!byName || !slices.Contains(header, name)) {
			columns[i], unmatched = cmp.Or(unmatched[0], name), unmatched[1:]
		}
	}
	return columns
}

func (s *stream) readFileHeader() []string {
	if info, err := os.Stat(s.source.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	settings := s.source
	if !settings.IsHeaderless {
		settings.HeaderRow = max(settings.HeaderRow, 1)
	}
	table, err := registry.Open(context.Background(), settings.Path, source.Options{Settings: settings})
	if err != nil {
		return nil
	}
	defer table.Close()
	return table.Header
}
