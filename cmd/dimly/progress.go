package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
)

const (
	progressDelay    = 200 * time.Millisecond // short operations show no progress bar
	progressInterval = 50 * time.Millisecond
	progressBarWidth = 24
)

// progressBar draws on stderr, and only if that is a terminal.
type progressBar struct {
	console      *console
	nextDrawTime time.Time
	isDrawn      bool
}

func (c *console) newProgressBar() *progressBar {
	return &progressBar{console: c, nextDrawTime: time.Now().Add(progressDelay)}
}

func (b *progressBar) drawProgress(p etl.Progress) {
	if !b.console.isStderrTerminal || time.Now().Before(b.nextDrawTime) {
		return
	}
	b.nextDrawTime, b.isDrawn = time.Now().Add(progressInterval), true
	line := value.SanitizeForTerminal(p.Stage)
	if p.TotalCount > 0 {
		done := min(p.DoneCount, p.TotalCount)
		filledCount := int(done * progressBarWidth / p.TotalCount)
		line = fmt.Sprintf("%s%s %3d%%  %s", strings.Repeat("█", filledCount), strings.Repeat("░", progressBarWidth-filledCount), done*100/p.TotalCount, line)
	}
	if p.RowCount > 0 {
		line += ", " + fault.FormatCount(p.RowCount, "row")
	}
	if b.console.width > 1 {
		line = ansi.Truncate(line, b.console.width-1, "…") // a wrapped line could not be redrawn
	}
	fmt.Fprint(b.console.stderr, "\r"+line+ansi.EraseLineRight)
}

func (b *progressBar) clearLine() {
	if b.isDrawn {
		fmt.Fprint(b.console.stderr, "\r"+ansi.EraseLineRight)
	}
}
