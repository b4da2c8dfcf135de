package pdi

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"dimly/etl/fault"
	"dimly/etl/value"
)

const defaultDateMask = "yyyy/MM/dd HH:mm:ss.SSS"

// conversionFormat is how PDI reads a type from text, or writes it.
type conversionFormat struct {
	kind           kind
	mask           string // a Java SimpleDateFormat or DecimalFormat
	decimalSymbol  string
	groupingSymbol string
	length         int  // the field's declared length, if positive
	isTimestamp    bool // the declared type is Timestamp, which has the same kind as Date
	isHop          bool // a Boolean's mask names its true and false texts
}

// readFieldFormat reads the format of a field that an input step declares.
func (p *Pipeline) readFieldFormat(e *element) conversionFormat {
	return conversionFormat{e.readKind("type"), e.readText("format"), e.readText("decimal"), e.readText("group"), e.readInt("length", 0), e.readCode("type") == "timestamp", p.isHop}
}

// readConversionFormat reads the format that Select values or Calculator converts to. prefix starts the names of its type and length options.
func (p *Pipeline) readConversionFormat(e *element, prefix string) conversionFormat {
	return conversionFormat{
		e.readKind(prefix + "type"), e.readText("conversion_mask"), e.readText("decimal_symbol"), e.readText("grouping_symbol"),
		e.readInt(prefix+"length", 0), e.readCode(prefix+"type") == "timestamp", p.isHop,
	}
}

// withDefaults returns f with the mask and symbols that it lacks taken from defaults.
func (f conversionFormat) withDefaults(defaults conversionFormat) conversionFormat {
	f.isTimestamp = f.isTimestamp || f.kind == kindUnknown && defaults.isTimestamp
	f.mask, f.decimalSymbol, f.groupingSymbol = cmp.Or(f.mask, defaults.mask), cmp.Or(f.decimalSymbol, defaults.decimalSymbol), cmp.Or(f.groupingSymbol, defaults.groupingSymbol)
	return f
}

func (f conversionFormat) withKind(k kind) conversionFormat {
	f.kind = k
	return f
}

// getBooleanTexts returns the texts that true and false are written as.
func (f conversionFormat) getBooleanTexts() (trueText, falseText string) {
	switch texts := strings.Split(f.mask, "/"); {
	case f.isHop && len(texts) == 2:
		return strings.TrimSpace(texts[0]), strings.TrimSpace(texts[1])
	case f.length >= len("yes"):
		return "true", "false"
	}
	return "Y", "N"
}

// listTrueTexts returns the texts that are read as true, in upper case.
func (f conversionFormat) listTrueTexts() []string {
	trueText, falseText := f.getBooleanTexts()
	texts := slices.DeleteFunc([]string{"Y", "YES", "TRUE", "1"}, func(standard string) bool { return standard == toUpper(falseText) })
	if !slices.Contains(texts, toUpper(trueText)) {
		texts = append(texts, toUpper(trueText))
	}
	return texts
}

// toUpper maps case as the upper function of a job does.
func toUpper(s string) string { return cases.Upper(language.Und).String(s) }

// getParsedKind is the kind of what f reads from text.
func (f conversionFormat) getParsedKind() kind {
	if f.kind == kindTimestamp && f.mask != "" && !strings.ContainsAny(f.mask, "HhkK") {
		return kindDate
	}
	return cmp.Or(f.kind, kindText)
}

// javaDatePattern matches the masks whose letters have the same meaning in date_format: mm, DD and YYYY do not.
var javaDatePattern = regexp.MustCompile(`^[yMd\-/., ]+(?:(?: |'T')(?:HH?|hh?):mm(?::ss(?:[.,]S+)?)?(?: ?a)?(?: ?(?:X+|Z|'Z'))?)?$`)

// getSourceFormat returns the source settings that read text as f does. ISO dates need none.
func (f conversionFormat) getSourceFormat() (value.Format, error) {
	switch {
	case f.kind.isNumeric() && strings.ContainsAny(f.mask, "%‰"): // Java divides the parsed number by 100 or 1000
		return value.Format{}, newUnsupportedExpr("the number mask", f.mask).err
	case f.kind.isNumeric() && (f.decimalSymbol == "," || f.decimalSymbol == "" && f.groupingSymbol == "."):
		return value.Format{DecimalMark: ","}, nil
	case f.kind.isNumeric() && (f.decimalSymbol == "." || f.groupingSymbol == ","):
		return value.Format{DecimalMark: "."}, nil
	case !f.kind.isDate():
		return value.Format{}, nil
	}
	mask := cmp.Or(strings.TrimSpace(f.mask), defaultDateMask)
	parsed, err := value.ParseDateFormat(mask)
	if err != nil || !javaDatePattern.MatchString(mask) {
		return value.Format{}, newUnsupportedExpr("the date mask", mask).err
	}
	if parsed.String() == "YYYY-MM-DD" {
		return value.Format{}, nil
	}
	return value.Format{DateFormat: parsed.String()}, nil
}

// addCurrencyMaskNote adds a note if f is parsed with a mask that has a currency symbol, which a job does not strip.
func (s *stream) addCurrencyMaskNote(f *field, targetFormat conversionFormat) {
	isCurrencySymbol := func(r rune) bool { return unicode.Is(unicode.Sc, r) } // includes Java's placeholder, ¤
	if (f.kind == kindText || f.kind == kindUnknown) && targetFormat.kind.isNumeric() && strings.ContainsFunc(targetFormat.mask, isCurrencySymbol) {
		s.addNote(s.currentStep, "the mask %s of %s has a currency symbol; a value with one is a bad row until a replace step removes it",
			fault.Quote(targetFormat.mask), fault.Quote(f.name))
	}
}

var errUnparsable = errors.New("cannot be read")

// parseLiteral returns the value that f reads from text.
func (f conversionFormat) parseLiteral(rawText string) expr {
	k := f.getParsedKind()
	if k != kindText {
		rawText = value.Trim(rawText)
	}
	switch {
	case rawText == "":
		return newNull(k)
	case k == kindText:
		return newTextLiteral(rawText)
	case k == kindBoolean:
		return newBoolLiteral(slices.Contains(f.listTrueTexts(), toUpper(rawText)))
	}
	sourceFormat, err := f.getSourceFormat()
	if err != nil {
		return expr{err: err}
	}
	parser, _ := value.NewParser(k.valueType(), sourceFormat) // getSourceFormat returns only valid formats
	v, err := parser.Parse(rawText)
	switch {
	case err != nil:
		return newErrorExpr("the constant %s %w as %s", fault.Quote(rawText), errUnparsable, k)
	case k.isDate():
		e := newCall(k, "timestamp", newTextLiteral(v.String()))
		e.isLiteral = true
		return e
	}
	return newNumberLiteral(v.String()).withKind(k)
}

// convertExpr returns e as f's type, by PDI's rules.
func (f conversionFormat) convertExpr(e expr) expr {
	switch {
	case e.err != nil || f.kind == kindUnknown || f.kind == e.kind || f.kind.isDate() && e.kind.isDate():
		return e
	case e.code == "null":
		return newNull(f.kind)
	case f.kind == kindText:
		return f.convertToText(e)
	case (e.kind == kindUnknown || e.kind == kindNumber) && f.kind == kindInteger:
		return roundHalfUp(e, newIntLiteral(0))
	case e.kind == kindText, e.kind == kindUnknown && f.mask+f.decimalSymbol != "":
		return f.convertFromText(e)
	case e.kind == kindUnknown, e.kind.isNumeric() && f.kind.isNumeric() && f.kind != kindInteger:
		return e.withKind(f.kind)
	case e.kind == kindBigNumber && f.kind == kindInteger:
		return newCall(kindInteger, "int", e)
	case e.kind.isNumeric() && f.kind == kindBoolean:
		return newComparison(newCall(kindInteger, "int", e), "!=", newIntLiteral(0))
	case e.kind == kindBoolean && f.kind.isNumeric():
		return formatExpr(f.kind, precedenceAtom, "if(%[1]s, 1, not %[1]s, 0)", e.parenthesize(precedenceAtom))
	}
	return newErrorExpr("it converts %s to %s", e.kind, f.kind)
}

func (f conversionFormat) convertFromText(e expr) expr {
	if f.kind == kindBoolean {
		return newInList(newCall(kindText, "upper", e), f.listTrueTexts())
	}
	sourceFormat, err := f.getSourceFormat()
	if err != nil {
		return expr{err: err}
	}
	args := []expr{e}
	if formatArg := sourceFormat.DecimalMark + sourceFormat.DateFormat; formatArg != "" {
		args = append(args, newTextLiteral(formatArg))
	}
	if f.kind.isDate() {
		return newCall(f.getParsedKind(), "timestamp", args...)
	}
	return newCall(f.kind, "number", args...)
}

var (
	writableDatePattern = regexp.MustCompile(`^(?:(?:yyyy|MM|dd|HH|mm|ss)[^\pL']*)+$`)
	plainIntegerPattern = regexp.MustCompile(`^(?:#*0?|#*0;-#*0)$`)
)

func (f conversionFormat) convertToText(e expr) expr {
	switch {
	case e.kind == kindUnknown && f.mask == "":
		return e.withKind(kindText)
	case e.kind == kindBoolean:
		trueText, falseText := f.getBooleanTexts()
		return newCall(kindText, "if", e, newTextLiteral(trueText), newNot(e), newTextLiteral(falseText))
	case e.kind.isDate() && f.mask == "":
		return newCall(kindText, "formatDate", e, newTextLiteral("YYYY/MM/DD hh:mm:ss.000"))
	case (e.kind.isDate() || e.kind == kindUnknown) && writableDatePattern.MatchString(f.mask) && !strings.Contains(f.mask, "MMM"):
		return newCall(kindText, "formatDate", e, newTextLiteral(f.mask))
	case e.kind == kindInteger && f.mask == "" && f.length > 0:
		return newErrorExpr("it writes an integer that has a length and no mask as text, which PDI may pad")
	case e.kind == kindInteger && plainIntegerPattern.MatchString(f.mask):
		return newCall(kindText, "text", e.withCast())
	case e.kind == kindInteger && strings.Trim(f.mask, "0") == "":
		return formatExpr(kindText, precedenceAtom, `concat(if(%[1]s < 0, "-", ""), padLeft(abs(%[1]s), %[2]s, "0"))`, e.parenthesize(precedenceSum), newIntLiteral(len(f.mask)))
	}
	return newErrorExpr("it writes %s as text with the mask %s", e.kind, fault.Quote(f.mask))
}
