package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// console holds the standard streams. Data goes to stdout, and messages go to stderr.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	isStdinTerminal, isStdoutTerminal, isStderrTerminal bool

	width     int // 0 without a terminal
	usesColor bool
}

// newConsole uses only system calls, because a terminal query would block if nothing responds.
func newConsole() *console {
	isTerminal := func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
	c := &console{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		isStdinTerminal: isTerminal(os.Stdin), isStdoutTerminal: isTerminal(os.Stdout), isStderrTerminal: isTerminal(os.Stderr),
		usesColor: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
	for _, f := range []*os.File{os.Stderr, os.Stdout} {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			c.width = width
		}
	}
	return c
}

// textStyle is an SGR parameter. The eight standard colors are readable on both light and dark backgrounds.
type textStyle string

const (
	stylePlain  textStyle = ""
	styleBold   textStyle = "1"
	styleFaint  textStyle = "2"
	styleRed    textStyle = "31"
	styleGreen  textStyle = "32"
	styleYellow textStyle = "33"
)

// styler applies styles if it is true.
type styler bool

func (p styler) applyStyle(t textStyle, text string) string {
	if !p || t == stylePlain {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[m"
}

// printMessage writes one sanitized line to stderr.
func (c *console) printMessage(format string, args ...any) {
	c.printStyledMessage(stylePlain, format, args...)
}

func (c *console) printMessages(lines []string) {
	for _, line := range lines {
		c.printMessage("%s", line)
	}
}

func (c *console) printStyledMessage(t textStyle, format string, args ...any) {
	line := value.SanitizeForTerminal(fmt.Sprintf(format, args...))
	// An indented line is a list item or a command to copy, so it is not wrapped.
	if c.isStderrTerminal && c.width > 0 && !strings.HasPrefix(line, " ") {
		line = wrapAtSpaces(line, c.width)
	}
	fmt.Fprintln(c.stderr, styler(c.usesColor && c.isStderrTerminal).applyStyle(t, line))
}

// wrapAtSpaces wraps line at spaces only. The libraries also break at hyphens, which would split --force and dates.
func wrapAtSpaces(line string, width int) string {
	var wrapped strings.Builder
	lineWidth := 0
	for word := range strings.SplitSeq(line, " ") {
		size := ansi.StringWidth(word)
		switch {
		case lineWidth == 0:
		case lineWidth+1+size > width:
			wrapped.WriteByte('\n')
			lineWidth = 0
		default:
			wrapped.WriteByte(' ')
			lineWidth++
		}
		wrapped.WriteString(word)
		lineWidth += size
	}
	return wrapped.String()
}

func (c *console) printError(err error) {
	lines := strings.Split(err.Error(), "\n")
	c.printStyledMessage(styleRed, "dimly: %s", lines[0])
	c.printMessages(lines[1:])
}

// printDocument writes text, such as a job or SQL, to stdout. It is sanitized only for a terminal.
func (c *console) printDocument(text string) error {
	if c.isStdoutTerminal {
		text = strings.Join(sanitizeTexts(strings.Split(text, "\n")), "\n")
	}
	_, err := io.WriteString(c.stdout, text)
	return err
}

// promptConfirmation prints question, and returns an error unless the user answers yes.
func (c *console) promptConfirmation(ctx context.Context, question string) error {
	if !c.isStdinTerminal || !c.isStderrTerminal {
		return fault.New(fault.Usage, "there is no terminal for the confirmation, so nothing was changed").WithHint("Add --yes to confirm.")
	}
	fmt.Fprintf(c.stderr, "%s [y/N] ", question)
	answer, err := bufio.NewReader(c.newStdinReader(ctx)).ReadString('\n')
	if err != nil {
		fmt.Fprintln(c.stderr)
	} else if normalized := strings.ToLower(strings.TrimSpace(answer)); normalized == "y" || normalized == "yes" {
		return nil
	}
	return fault.New(fault.Failure, "nothing was changed")
}

// newStdinReader returns stdin as a reader whose blocked Read returns when ctx is cancelled.
func (c *console) newStdinReader(ctx context.Context) io.Reader { return &contextReader{ctx, c.stdin} }

type contextReader struct {
	ctx    context.Context
	source io.Reader
}

func (r *contextReader) Read(p []byte) (int, error) {
	var n int
	buf, done := make([]byte, len(p)), make(chan error, 1) // an abandoned read must not write to p
	go func() {
		var err error
		n, err = r.source.Read(buf)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buf[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
