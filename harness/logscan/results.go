package logscan

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
)

// The fields that a label can fill, besides record.Benchmark.Metrics.
const (
	totalField            = "total"
	successfulField       = "successful"
	failedField           = "failed"
	outputThroughputField = "d_token_throughput"
	totalThroughputField  = "d_total_token_throughput"
)

const (
	// maxBlocks bounds the memory that one log's results take.
	maxBlocks = 1000
	// maxLabelGap is how many lines of other output may come between two of a block's.
	maxLabelGap = 500
)

type label struct {
	field string
	// appended labels also count after their block's end.
	appended bool
}

func labelsOf(config configs.ResultBlocks) map[string]label {
	labels := make(map[string]label)
	for text, field := range config.Labels {
		labels[strings.ToLower(text)] = label{field: field}
	}
	for text, field := range config.Appended {
		labels[strings.ToLower(text)] = label{field: field, appended: true}
	}
	return labels
}

type block struct {
	record.Benchmark
	speaker string
	// prefixWords is how many words of a prefix unknown to us stood before the heading.
	prefixWords int
	headless    bool
	ended       bool
	lastLine    int
	banner      string
	// lines holds the line that each field was read from.
	lines map[string]record.Evidence
}

// A blockReader gathers the result blocks of one log. Ranks that share the log
// each have their own current block.
type blockReader struct {
	file       string
	labels     map[string]label
	blocks     []*block
	numPrompts *int
	overflowed bool
}

func (r *blockReader) expect(numPrompts []byte) { r.numPrompts = parseCount(string(numPrompts)) }

// start opens a block whose heading is the last headingBytes of l.
func (r *blockReader) start(l *line, number, headingBytes int) {
	if b := r.open(l, number); b != nil {
		b.prefixWords = len(bytes.Fields(l.message[:max(0, len(l.message)-headingBytes)]))
	}
}

func (r *blockReader) open(l *line, number int) *block {
	if last := len(r.blocks) - 1; last >= 0 && r.blocks[last].isStray() {
		r.numPrompts, r.blocks = cmp.Or(r.numPrompts, r.blocks[last].NumPrompts), r.blocks[:last]
	}
	if r.overflowed = len(r.blocks) == maxBlocks; r.overflowed {
		return nil
	}
	b := &block{speaker: string(l.speaker), lastLine: number, lines: make(map[string]record.Evidence)}
	b.File, b.Line, b.NumPrompts = r.file, number, r.numPrompts
	r.blocks, r.numPrompts = append(r.blocks, b), nil
	return b
}

// isStray reports lines that had a label's words but no heading, and too few
// figures to be a client's result.
func (b *block) isStray() bool {
	_, counted := b.lines[successfulField]
	return b.headless && (!counted || len(b.lines) < 2)
}

func (r *blockReader) current(l *line) *block {
	for _, b := range slices.Backward(r.blocks) {
		if b.speaker == string(l.speaker) {
			return b
		}
	}
	if len(r.blocks) == 0 {
		return nil
	}
	return r.blocks[len(r.blocks)-1]
}

func (r *blockReader) end(l *line) {
	if b := r.current(l); b != nil && len(b.lines) > 0 {
		b.ended = true
	}
}

func (r *blockReader) noteBanner(l *line, banner []byte) {
	if b := r.current(l); b != nil {
		b.banner = quote(banner, 0)
	}
}

func (r *blockReader) readLabel(l *line, number int) {
	b := r.current(l)
	name, value, found, known := r.split(string(l.message))
	if words := strings.Fields(string(l.message)); !known && b != nil && b.prefixWords > 0 && len(words) > b.prefixWords {
		name, value, found, known = r.split(strings.Join(words[b.prefixWords:], " "))
	}
	if !known {
		return
	}
	inBlock := b != nil && (found.appended || !b.ended && number-b.lastLine <= maxLabelGap)
	if found.field == totalField || found.field == successfulField {
		// Counts lead a block, so one that has lost its heading starts here.
		if !inBlock || b.lines[found.field].Line > 0 || b.lines[successfulField].Line > 0 && len(b.Metrics) > 0 {
			if b = r.open(l, number); b == nil {
				return
			}
			b.headless, inBlock = true, true
		}
	}
	if inBlock {
		b.lastLine = number
		b.set(found.field, name, value, record.Evidence{File: r.file, Line: number, Text: quote(l.text, 0)})
	}
}

func (r *blockReader) split(message string) (name, value string, found label, known bool) {
	name, rest, hasColon := strings.Cut(message, ":")
	name = strings.TrimSpace(name)
	found, known = r.labels[strings.ToLower(name)]
	if fields := strings.Fields(rest); len(fields) > 0 {
		value = fields[0]
	}
	return name, value, found, known && hasColon
}

// set keeps a field's first value, as upstream does, but never a count of
// failures that a later line raises.
func (b *block) set(field, name, value string, source record.Evidence) {
	if _, seen := b.lines[field]; seen {
		if count := parseCount(value); field != failedField || count == nil || b.Failed != nil && *count <= *b.Failed {
			return
		}
	}
	b.lines[field] = source
	counts := map[string]**int{totalField: &b.Total, successfulField: &b.Successful, failedField: &b.Failed}
	if count, isCount := counts[field]; isCount {
		if *count = parseCount(value); *count == nil {
			b.Unreadable = append(b.Unreadable, name)
		}
		return
	}
	figure, err := strconv.ParseFloat(ungroup(value), 64)
	if err != nil || math.IsNaN(figure) || math.IsInf(figure, 0) {
		if field == outputThroughputField || field == totalThroughputField {
			b.Unreadable = append(b.Unreadable, name)
		}
		return
	}
	if b.Metrics == nil {
		b.Metrics = make(map[string]float64)
	}
	b.Metrics[field] = figure
	switch field {
	case outputThroughputField:
		b.OutputThroughput = &figure
	case totalThroughputField:
		b.TotalThroughput = &figure
	}
}

var groupedNumber = lazyRegexp(`^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$`)

func ungroup(number string) string {
	if strings.Contains(number, ",") && groupedNumber().MatchString(number) {
		return strings.ReplaceAll(number, ",", "")
	}
	return number
}

func parseCount(text string) *int {
	count, err := strconv.Atoi(ungroup(text))
	if err != nil || count < 0 {
		return nil
	}
	return &count
}

// finish returns the blocks and, if one does not add up, an event for the first such.
func (r *blockReader) finish() (benchmarks []record.Benchmark, shortfall *event) {
	blocks := slices.DeleteFunc(r.blocks, (*block).isStray)
	for i, b := range blocks {
		if b.banner != "" && (b.Failed == nil || *b.Failed == 0) {
			b.Unreadable = append(b.Unreadable, b.banner)
		}
		if r.overflowed && i == len(blocks)-1 {
			b.Unreadable = append(b.Unreadable, fmt.Sprintf("result blocks past the limit of %d in one log", maxBlocks))
		}
		benchmarks = append(benchmarks, b.Benchmark)
		if shortfall == nil {
			shortfall = b.shortfall()
		}
	}
	return benchmarks, shortfall
}
