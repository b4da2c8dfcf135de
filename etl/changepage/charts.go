package changepage

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"dimly/etl/dimension"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/report"
)

// Charts are laid out in percentages of their plot, so that they resize while their text keeps its size.

const (
	maxChartLoadCount  = 30
	maxChartFieldCount = 12
	maxPercent         = 100
)

// barSegment is one outcome's part of a stacked bar. Start and Length are percentages along the bar's axis.
type barSegment struct {
	Outcome       report.Outcome
	Start, Length float64
}

// GetTop returns the distance of an upright segment from the top of the plot, as a percentage.
func (s barSegment) GetTop() float64 { return max(maxPercent-s.Start-s.Length, 0) }

// stackedBar is one bar of a chart, with a segment for each outcome.
type stackedBar struct {
	Label, Tooltip string
	Count          int
	Segments       []barSegment
	End            float64 // of the last segment
}

// newBar stacks counts on an axis that ends at axisMax. A bar that exceeds it is scaled down to fit.
func newBar(label string, counts map[report.Outcome]int, axisMax int) stackedBar {
	b := stackedBar{Label: label, Count: sumCounts(counts)}
	var parts []string
	for _, outcome := range report.ListChangeOutcomes() {
		if count := counts[outcome]; count > 0 {
			length := maxPercent * float64(count) / float64(max(axisMax, b.Count))
			b.Segments, b.End = append(b.Segments, barSegment{outcome, b.End, length}), b.End+length
			parts = append(parts, fault.FormatNumber(count)+" "+string(outcome))
		}
	}
	b.Tooltip = label + ": " + cmp.Or(strings.Join(parts, ", "), "no changes")
	return b
}

func sumCounts(counts map[report.Outcome]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// loadBar is a column of the chart by load. X, Width and Center are percentages of the plot's width.
type loadBar struct {
	stackedBar
	X, Width, Center      float64
	Number                int
	IsSelected, IsClipped bool
	HasNumber, HasCount   bool // there is room to print them
}

// GetTop returns the distance of the bar's end from the top of the plot, as a percentage.
func (b loadBar) GetTop() float64 { return maxPercent - b.End }

// GetRight returns the position of the bar's right edge, as a percentage.
func (b loadBar) GetRight() float64 { return b.X + b.Width }

type loadChart struct {
	Bars                []loadBar
	Outcomes            []report.Outcome // for the legend
	FirstTime, LastTime string
	OmittedCount        int // earlier loads
	HasClippedBar       bool
}

// buildLoadChart charts the last loads up to the one with the ID selected, whose changes are counts.
func buildLoadChart(loads []dimension.LoadEntry, selected int, counts dimension.ChangeCounts) loadChart {
	const barShare, maxBarWidth, maxLabelCount, maxLabelCharacterCount = 0.7, 14, 12, 40
	chart := loadChart{OmittedCount: max(selected-maxChartLoadCount, 0)}
	loads = loads[chart.OmittedCount:min(selected, len(loads))]
	countsByLoad, totals := make([]map[report.Outcome]int, len(loads)), make([]int, len(loads))
	for i, load := range loads {
		countsByLoad[i] = map[report.Outcome]int{}
		for _, outcome := range report.ListChangeOutcomes() {
			countsByLoad[i][outcome] = load.GetCount(outcome)
		}
		if load.LoadID == selected {
			countsByLoad[i] = counts.ByOutcome
		}
		totals[i] = sumCounts(countsByLoad[i])
	}
	axisMax, slotWidth := computeAxisMax(totals), maxPercent/float64(len(loads))
	labelInterval, nextCountIndex := (len(loads)+maxLabelCount-1)/maxLabelCount, 0
	for i, load := range loads {
		b := loadBar{stackedBar: newBar(fmt.Sprintf("Load %d, %s", load.LoadID, cmp.Or(display.FormatTime(load.LoadTime), load.DescribeRewrite())), countsByLoad[i], axisMax), Number: load.LoadID}
		b.Center, b.Width = (float64(i)+0.5)*slotWidth, math.Min(barShare*slotWidth, maxBarWidth)
		b.X, b.IsSelected, b.IsClipped = b.Center-b.Width/2, load.LoadID == selected, b.Count > axisMax
		b.HasNumber = (selected-load.LoadID)%labelInterval == 0
		b.HasCount = labelInterval == 1 && len(loads)*len(fault.FormatNumber(axisMax)) <= maxLabelCharacterCount ||
			b.IsSelected || (b.IsClipped || b.Count == axisMax) && i >= nextCountIndex && len(loads)-i > labelInterval
		if b.HasCount {
			nextCountIndex = i + labelInterval
		}
		chart.Bars, chart.HasClippedBar = append(chart.Bars, b), chart.HasClippedBar || b.IsClipped
		if !load.IsRewrite() {
			chart.FirstTime, chart.LastTime = cmp.Or(chart.FirstTime, string(load.LoadTime.Day())), string(load.LoadTime.Day())
		}
	}
	chart.Outcomes = slices.DeleteFunc(report.ListChangeOutcomes(), func(outcome report.Outcome) bool {
		return !slices.ContainsFunc(countsByLoad, func(counts map[report.Outcome]int) bool { return counts[outcome] > 0 })
	})
	return chart
}

// computeAxisMax returns the largest of totals, apart from a few outliers that would flatten all the others, as a first load
// often does.
func computeAxisMax(totals []int) int {
	const outlierRatio, headroom, loadsPerOutlier = 4, 1.5, 8
	sorted := slices.Sorted(slices.Values(append([]int{0}, totals...)))
	for i := max(len(sorted)-2-len(totals)/loadsPerOutlier, 0); i+1 < len(sorted); i++ {
		if sorted[i] > 0 && sorted[i+1] > outlierRatio*sorted[i] {
			return int(math.Ceil(headroom * float64(sorted[i])))
		}
	}
	return max(slices.Max(sorted), 1)
}

type fieldChart struct {
	Bars         []stackedBar
	OmittedCount int // fields with fewer changes
}

func buildFieldChart(counts dimension.ChangeCounts) fieldChart {
	var chart fieldChart
	axisMax := 0
	for _, byOutcome := range counts.ByField {
		axisMax = max(axisMax, sumCounts(byOutcome))
	}
	for name, byOutcome := range counts.ByField {
		chart.Bars = append(chart.Bars, newBar(name, byOutcome, axisMax))
	}
	slices.SortFunc(chart.Bars, func(a, b stackedBar) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Label, b.Label)) })
	chart.OmittedCount = max(len(chart.Bars)-maxChartFieldCount, 0)
	chart.Bars = chart.Bars[:len(chart.Bars)-chart.OmittedCount]
	return chart
}
