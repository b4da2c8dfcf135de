package changes

import (
	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// GetLinkStyle returns the presentation of status. Its Description is one word.
func GetLinkStyle(status etl.LinkStatus) OutcomeStyle {
	switch status {
	case etl.LinkEmpty:
		return OutcomeStyle{"∅", theme.Changed, "empty"}
	case etl.LinkUnmatched:
		return OutcomeStyle{"!", theme.Error, "unmatched"}
	case etl.LinkInferred:
		return OutcomeStyle{"+", theme.Overwritten, "inferred"}
	default:
		return OutcomeStyle{"✓", theme.Added, "matched"}
	}
}

// ListLinkStatuses returns the three statuses that are always displayed, and LinkInferred if it has rows.
func ListLinkStatuses(counts etl.LinkCounts) []etl.LinkStatus {
	statuses := []etl.LinkStatus{etl.LinkMatched, etl.LinkEmpty, etl.LinkUnmatched}
	if counts.InferredCount > 0 {
		statuses = append(statuses, etl.LinkInferred)
	}
	return statuses
}

// FormatLinkLabel formats the count of status, as in "✓ 12 matched".
func FormatLinkLabel(counts etl.LinkCounts, status etl.LinkStatus) string {
	style := GetLinkStyle(status)
	return style.Symbol + " " + fault.FormatNumber(counts.GetCount(status)) + " " + style.Description
}

// RenderLinkCounts renders one line for each link, with its nonzero counts.
func RenderLinkCounts(t *theme.Theme, links []etl.LinkCounts, width int) []string {
	formatName := func(link etl.LinkCounts) string { return link.Column + " → " + link.Table }
	nameWidth := min(draw.MeasureMaxWidth(links, formatName), width/2)
	lines := make([]string, len(links))
	for i, link := range links {
		lines[i] = "   " + t.Render(theme.Muted, draw.AlignLeft(value.SanitizeForTerminal(formatName(link)), nameWidth))
		for _, status := range ListLinkStatuses(link) {
			if link.GetCount(status) > 0 {
				lines[i] += "  " + t.Render(GetLinkStyle(status).Style, FormatLinkLabel(link, status))
			}
		}
	}
	return lines
}
