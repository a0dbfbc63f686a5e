package slurm

import (
	"fmt"
	"strconv"
	"strings"
)

// Bounds on what a short host list can expand to.
const (
	maxHosts    = 1 << 16
	maxHostName = 255
)

// ExpandHosts turns a host list such as gpu[01-03,07],login1 into names.
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	// names are those of the current entry, as far as it has been read.
	names := []string{""}
	for rest := list + ","; rest != ""; {
		at := strings.IndexAny(rest, "[],")
		literal, mark := rest[:at], rest[at]
		rest = rest[at+1:]
		endings := []string{""}
		if mark != ',' {
			ranges, after, closed := strings.Cut(rest, "]")
			if endings, rest = expandRanges(ranges), after; mark == ']' || !closed || endings == nil {
				return nil, fmt.Errorf("%.80q is not a host list", list)
			}
		}
		if len(hosts)+len(names)*len(endings) > maxHosts || len(names[0])+len(literal) > maxHostName {
			return nil, fmt.Errorf("%.80q names too many hosts, or too long a one", list)
		}
		var longer []string
		for _, name := range names {
			for _, ending := range endings {
				longer = append(longer, name+literal+ending)
			}
		}
		if names = longer; mark == ',' {
			if names[0] != "" {
				hosts = append(hosts, names...)
			}
			names = []string{""}
		}
	}
	return hosts, nil
}

// expandRanges reads 01-03,07, keeping leading zeros. It returns nil for anything else.
func expandRanges(ranges string) []string {
	var numbers []string
	for span := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first || len(from) > 10 || uint64(len(numbers))+last-first >= maxHosts {
			return nil
		}
		for number := first; number <= last; number++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), number))
		}
	}
	return numbers
}
