package pdi

// stepConverter converts one type of step.
type stepConverter struct {
	convert        func(*stream)
	scope          stepScope
	ignoredOptions string // the options that cannot change the loaded data, as for element.ignoreOptions
}

// stepScope is what a step can change, and so what its unsupported options invalidate.
type stepScope int

const (
	scopeRows   stepScope = iota // any row or field
	scopeFields                  // only the fields that it writes
	scopeSource                  // any row or field; it starts a stream, and its input hops carry only parameters
)

const (
	commonIgnoredOptions = "name type description distribute copies=1 attributes GUI"

	csvIgnoredOptions = `lazy_conversion buffer_size parallel newline_possible add_filename_result format schemaDefinition
		fields/field/currency`
	textFileIgnoredOptions = `accept_filenames accept_field accept_stepname accept_transform_name enclosure_breaks nr_wraps
		nr_lines_per_page nr_lines_doc_header noempty rownumByFile format length add_to_result_filenames schema_definition schemaDefinition
		file/exclude_filemask file/file_required file/include_subfolders files/file/exclude_filemask files/file/file_required
		files/file/include_subfolders skip_bad_files error_line_skipped date_format_lenient date_format_locale
		bad_line_files_destination_directory bad_line_files_extension error_line_files_destination_directory
		error_line_files_extension line_number_files_destination_directory line_number_files_extension
		fields/field/currency fields/field/position`
	tableInputIgnoredOptions   = "connection lookup execute_each_row variables_active lazy_conversion_active cached_row_meta_active row-meta use_named_parameters"
	selectValuesIgnoredOptions = `copies fields/meta/date_format_lenient fields/meta/date_format_locale fields/meta/lenient_string_to_number
		fields/meta/encoding fields/meta/currency_symbol fields/meta/storage_type fields/meta/roundingType=half_even`
	concatIgnoredOptions = `format encoding create_parent_folder fileNameField file/name file/do_not_open_new_file_init
		file/add_to_result_filenames file/date_time_format ConcatFields/targetFieldLength fields/field/currency fields/field/precision ` +
		"file/extention" //nolint:misspell // PDI's own tag
	sortIgnoredOptions = `directory prefix sort_prefix sort_size free_memory compress compress_variable
		fields/field/collator_strength fields/field/presorted`
	dimensionIgnoredOptions = `schema commit copies sequence cache_size preload_cache useBatch ignore_zero_length_validity tkSourceField
		start_date_alternative start_date_field_name fields/field/type fields/return/rename fields/return/use_autoinc`
)

func getConverter(current *step) stepConverter {
	textFile := stepConverter{(*stream).convertFileInput, scopeSource, textFileIgnoredOptions}
	c, found := map[string]stepConverter{
		"csvinput":            {(*stream).convertFileInput, scopeSource, csvIgnoredOptions},
		"textfileinput":       textFile,
		"oldtextfileinput":    textFile,
		"textfileinput2":      textFile,
		"tableinput":          {(*stream).convertTableInput, scopeSource, tableInputIgnoredOptions},
		"datagrid":            {(*stream).convertDataGrid, scopeSource, "data fields/field/currency fields/field/set_empty_string"},
		"dummy":               {func(*stream) {}, scopeFields, ""},
		"writetolog":          {func(s *stream) { s.currentStep.consumeAll() }, scopeFields, ""},
		"selectvalues":        {(*stream).convertSelectValues, scopeRows, selectValuesIgnoredOptions},
		"constant":            {(*stream).convertAddConstants, scopeFields, "fields/field/currency"},
		"systeminfo":          {(*stream).convertSystemInfo, scopeFields, ""},
		"replacestring":       {(*stream).convertReplaceInString, scopeFields, ""},
		"stringoperations":    {(*stream).convertStringOperations, scopeFields, ""},
		"formula":             {(*stream).convertFormula, scopeFields, ""},
		"calculator":          {(*stream).convertCalculator, scopeFields, "failIfNoFile calculation/currency_symbol"},
		"valuemapper":         {(*stream).convertValueMapper, scopeFields, "fields/field/empty_string_equals_null"},
		"concatfields":        {(*stream).convertConcatFields, scopeFields, concatIgnoredOptions},
		"ifnull":              {(*stream).convertIfNull, scopeRows, "copies"},
		"filterrows":          {(*stream).convertFilterRows, scopeRows, "copies"},
		"streamlookup":        {(*stream).convertStreamLookup, scopeFields, "input_sorted preserve_memory sorted_list integer_pair"},
		"sortrows":            {(*stream).convertSortRows, scopeRows, sortIgnoredOptions},
		"unique":              {(*stream).convertUniqueRows, scopeRows, "reject_duplicate_row error_description"},
		"uniquerowsbyhashset": {func(s *stream) { s.addDedupe(s.readKeyFields()) }, scopeRows, "reject_duplicate_row error_description store_values"},
		dimensionStepType:     {(*stream).convertUpstreamDimension, scopeFields, ""},
	}[current.stepType]
	switch {
	case c.scope == scopeSource:
		return c
	case len(current.inputs) == 0:
		return stepConverter{(*stream).convertOtherInput, scopeSource, ""}
	case !found:
		return stepConverter{(*stream).convertUnsupportedStep, scopeFields, ""}
	}
	return c
}

// runConverter converts the current step, and makes the options that the converter did not consume unresolved.
func (s *stream) runConverter(c stepConverter) {
	s.outputFields, s.checkedRows = nil, map[*element]bool{}
	s.currentStep.ignoreOptions(commonIgnoredOptions + " " + c.ignoredOptions)
	if c.scope == scopeFields {
		s.currentStep.ignoreOptions("copies") // each copy gives a row the same values
	}
	c.convert(s)
	if c.scope != scopeFields {
		s.outputFields = nil
	}
	s.checkOptions(s.currentStep.element, s.outputFields)
}
