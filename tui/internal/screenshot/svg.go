package main

import (
	"cmp"
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
)

// In pixels.
const (
	cellWidth, cellHeight         = 9, 20
	baselineOffset, paddingPixels = 15, 16
)

const defaultForeground, defaultBackground = "#e4e4e4", "#16161d"

// frame is a screen, with its escape sequences, and its display duration.
type frame struct {
	screenText      string
	durationSeconds float64
}

// renderSVG animates frames in an infinite loop. A viewer without animation support displays the first frame.
func renderSVG(frames []frame, columns, rows int) string {
	var total, start float64
	for _, f := range frames {
		total += f.durationSeconds
	}
	var style, body strings.Builder
	for i, f := range frames {
		from, to := 100*start/total, 100*(start+f.durationSeconds)/total
		fmt.Fprintf(&style, "@keyframes f%d{0%%{opacity:0}%.2f%%{opacity:1}%.2f%%,to{opacity:0}}#f%[1]d{animation:f%[1]d %[4]gs step-end infinite}\n", i, from, to, total)
		fmt.Fprintf(&body, "<g id=\"f%d\" opacity=\"%d\">\n%s</g>\n", i, max(1-i, 0), renderScreen(f.screenText, columns, rows))
		start += f.durationSeconds
	}
	width, height := columns*cellWidth+2*paddingPixels, rows*cellHeight+2*paddingPixels
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" xml:space="preserve" shape-rendering="crispEdges">
<title>dimly demo</title>
<style>text{font:14.95px "DejaVu Sans Mono",Menlo,Consolas,monospace;white-space:pre}.b{font-weight:bold}
%[3]s</style>
<rect width="%[1]d" height="%[2]d" rx="10" shape-rendering="auto" fill="%[4]s"/>
<g transform="translate(%[5]d %[5]d)" fill="%[6]s">
%[7]s</g>
</svg>
`, width, height, style.String(), defaultBackground, paddingPixels, defaultForeground, body.String())
}

// cellStyle holds the attributes of a cell. An empty color means the terminal default.
type cellStyle struct {
	foreground, background string
	isBold                 bool
}

func convertStyle(s uv.Style) cellStyle {
	l := cellStyle{formatHexColor(s.Fg), formatHexColor(s.Bg), s.Attrs&uv.AttrBold != 0}
	if s.Attrs&uv.AttrReverse != 0 {
		l.foreground, l.background = cmp.Or(l.background, defaultBackground), cmp.Or(l.foreground, defaultForeground)
	}
	return l
}

func formatHexColor(c color.Color) string {
	if c == nil {
		return ""
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

// cellRun is a run of adjacent cells that is rendered as one element.
type cellRun struct {
	cellStyle
	x, width int
	text     string
	glyph    string // the character in every cell, if it is in glyphRectangles
}

func renderScreen(screen string, columns, rows int) string {
	cells := uv.NewScreenBuffer(columns, rows)
	uv.NewStyledString(screen).Draw(cells, cells.Bounds())
	var backgrounds, foregrounds strings.Builder
	for y := range rows {
		var line []cellRun
		for x := range columns {
			cell := cells.CellAt(x, y)
			next := cellRun{cellStyle: convertStyle(cell.Style), x: x, width: cell.Width, text: cell.Content}
			if _, ok := glyphRectangles[cell.Content]; ok {
				next.glyph = cell.Content
			}
			if last := len(line) - 1; last >= 0 && line[last].cellStyle == next.cellStyle && line[last].glyph == next.glyph {
				line[last].width, line[last].text = line[last].width+next.width, line[last].text+next.text
			} else if next.width > 0 {
				line = append(line, next)
			}
		}
		for _, s := range line {
			if s.background != "" {
				backgrounds.WriteString(renderRectangle(s.x*cellWidth, y*cellHeight, s.width*cellWidth, cellHeight, s.background))
			}
			foregrounds.WriteString(s.renderForeground(y * cellHeight))
		}
		foregrounds.WriteString("\n")
	}
	return backgrounds.String() + foregrounds.String()
}

func (s cellRun) renderForeground(top int) string {
	if b, ok := glyphRectangles[s.glyph]; ok && b.width == cellWidth {
		return renderRectangle(s.x*cellWidth, top+b.y, s.width*cellWidth, b.height, s.foreground)
	} else if ok {
		var out string
		for x := s.x; x < s.x+s.width; x++ {
			out += renderRectangle(x*cellWidth+b.x, top+b.y, b.width, b.height, s.foreground)
		}
		return out
	}
	text := strings.Trim(s.text, " ")
	if text == "" {
		return ""
	}
	class := ""
	if s.isBold {
		class = ` class="b"`
	}
	// textLength keeps the columns aligned in any font.
	x, width := s.x+strings.Index(s.text, text), s.width-len(s.text)+len(text)
	return fmt.Sprintf(`<text x="%d" y="%d" textLength="%d"%s%s>%s</text>`,
		x*cellWidth, top+baselineOffset, width*cellWidth, formatFillAttribute(s.foreground), class, html.EscapeString(text))
}

type rectangle struct{ x, y, width, height int }

// glyphRectangles holds the shapes of box-drawing and block characters, because font glyphs leave gaps between cells.
var glyphRectangles = map[string]rectangle{
	"─": {0, 10, cellWidth, 1},
	"━": {0, 9, cellWidth, 3},
	"│": {4, 0, 1, cellHeight},
	"┃": {3, 0, 3, cellHeight},
	"▌": {0, 0, 4, cellHeight},
	"█": {0, 0, cellWidth, cellHeight},
}

func renderRectangle(x, y, width, height int, hexColor string) string {
	return fmt.Sprintf(`<path d="M%d %dh%dv%dh-%[3]dz"%[5]s/>`, x, y, width, height, formatFillAttribute(hexColor))
}

func formatFillAttribute(hexColor string) string {
	if hexColor == "" {
		return ""
	}
	return ` fill="` + hexColor + `"`
}
