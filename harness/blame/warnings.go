package blame

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
)

// A climb is a rise in each of the latest runs, too large in all for sampling to explain.
const (
	climbRuns     = 3
	climbMinShare = 0.05
	climbMinBytes = 16 << 20
)

// MemoryWarnings says what is worrying about a case's passing runs: less than
// the share lowHeadroom of memory left free, or a peak that climbs from run to run.
func MemoryWarnings(passes []record.Run, lowHeadroom float64) []string {
	var warnings []string
	for _, warning := range []string{headroomWarning(passes, lowHeadroom), climbWarning(passes)} {
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func headroomWarning(passes []record.Run, lowHeadroom float64) string {
	var tightest *record.Node
	low := 0
	for _, run := range passes {
		isLow := false
		for _, node := range run.Nodes {
			if room := node.Host.Headroom; room != nil && *room < lowHeadroom {
				isLow = true
				if tightest == nil || *room < *tightest.Host.Headroom {
					tightest = &node
				}
			}
		}
		if isLow {
			low++
		}
	}
	if tightest == nil {
		return ""
	}
	// Rounded down, so that a figure under the threshold never prints as equal to it.
	percent := math.Floor(*tightest.Host.Headroom*1000) / 10
	where := tightest.Name
	if peak := tightest.Host.Peak; peak != nil {
		where += ", with the workload's peak at " + size(*peak)
	}
	return fmt.Sprintf("host memory headroom fell to %.1f%% on %s; it was under %.3g%% in %d of %d passing runs",
		percent, where, lowHeadroom*100, low, len(passes))
}

func climbWarning(passes []record.Run) string {
	passes = slices.Clone(passes)
	slices.SortStableFunc(passes, func(a, b record.Run) int { return a.Started.Compare(b.Started) })
	var rising []uint64
	for _, run := range passes {
		var peak uint64
		for _, node := range run.Nodes {
			peak = max(peak, peakOf(node.Host))
		}
		if peak == 0 {
			continue
		}
		// A step of under 0.5% is level.
		if n := len(rising); n > 0 && peak <= rising[n-1]+rising[n-1]/200 {
			rising = rising[:0]
		}
		rising = append(rising, peak)
	}
	if len(rising) < climbRuns {
		return ""
	}
	if rise := rising[len(rising)-1] - rising[0]; rise < climbMinBytes || float64(rise) < climbMinShare*float64(rising[0]) {
		return ""
	}
	var figures []string
	for _, peak := range rising[max(0, len(rising)-5):] {
		figures = append(figures, size(peak))
	}
	return fmt.Sprintf("peak host memory climbs from run to run, over the last %d: %s", len(rising), strings.Join(figures, ", "))
}
