package logscan

import (
	"encoding/binary"
	"math"
)

const (
	// The filter looks at one gram, of gramBytes, at every gramBytes-th byte.
	gramBytes = 4
	// minLiteral is the shortest literal that a gram can catch at any alignment
	// with at most one of its bytes left open.
	minLiteral = gramBytes + 1
	// maxLiteral is as much of a literal as is looked for.
	maxLiteral    = 64
	slotBits      = 18
	slots         = 1 << slotBits
	slotsPerChain = 8
	// foldBits make a gram the same in either letter case.
	foldBits = 0x20202020
)

// What weighs in the choice of a gram, where an entry in the filter costs 1.
const (
	sightingCost     = 64
	wholeLiteralCost = 32
	openForms        = 128
)

func slotOf(gram uint32) uint32 {
	return ((gram | foldBits) * 0x9E3779B1) >> (32 - slotBits)
}

// A filter finds the places where any of many patterns could match, without
// reading most bytes twice. For each literal it knows one gram per alignment.
type filter struct {
	occupied [slots]uint8
	// first and entry.next link the entries of neighbouring slots; they count from 1.
	first   [slots / slotsPerChain]int32
	entries []entry
	// unfiltered are the patterns with no literal long enough; any line may match them.
	unfiltered []int
}

type entry struct {
	gram    uint32
	next    int32
	pattern int32
	// offset is where the gram starts in literal; -1 when its first byte is open.
	offset  int32
	literal string
}

// gramCounts says how often each slot occurs in a sample of a log.
type gramCounts [slots]uint16

func countGrams(sample []byte) *gramCounts {
	counts := new(gramCounts)
	for i := 0; i+gramBytes <= len(sample); i++ {
		if slot := slotOf(binary.LittleEndian.Uint32(sample[i:])); counts[slot] < math.MaxUint16 {
			counts[slot]++
		}
	}
	return counts
}

// newFilter watches for each pattern's longest clue or, given counts, for the
// clue and grams that are rarest in this log.
func newFilter(list patterns, counts *gramCounts) *filter {
	f := &filter{entries: make([]entry, 0, 12*len(list))}
	for index, p := range list {
		chosen := rarestClue(p.clues, counts)
		if chosen == nil {
			f.unfiltered = append(f.unfiltered, index)
		}
		for _, literal := range chosen {
			literal = literal[:min(len(literal), maxLiteral)]
			for alignment := range gramBytes {
				offset, _ := rarestGram(literal, alignment, counts)
				eachGram(literal, offset, func(gram uint32) {
					slot := slotOf(gram)
					f.entries = append(f.entries, entry{gram | foldBits, f.first[slot/slotsPerChain], int32(index), int32(offset), literal})
					f.occupied[slot], f.first[slot/slotsPerChain] = 1, int32(len(f.entries))
				})
			}
		}
	}
	return f
}

func rarestClue(clues []clue, counts *gramCounts) clue {
	var rarest clue
	least := math.MaxInt
	for _, c := range clues {
		if c.shortest() < minLiteral {
			break
		}
		if counts == nil {
			return c
		}
		total := 0
		for _, literal := range c {
			if total >= least {
				break
			}
			smallest := math.MaxInt
			for alignment := range gramBytes {
				_, cost := rarestGram(literal, alignment, counts)
				total, smallest = total+cost, min(smallest, cost)
			}
			// A literal none of whose grams is rare is probably there itself.
			total += wholeLiteralCost * smallest
		}
		if total < least {
			rarest, least = c, total
		}
	}
	return rarest
}

// rarestGram picks an offset in literal that equals alignment modulo gramBytes.
func rarestGram(literal string, alignment int, counts *gramCounts) (offset, cost int) {
	cost = math.MaxInt
	consider := func(at int) {
		seen := 0
		eachGram(literal, at, func(gram uint32) {
			if seen++; counts != nil {
				seen += sightingCost * int(counts[slotOf(gram)])
			}
		})
		if seen < cost {
			offset, cost = at, seen
		}
	}
	at := alignment
	for ; at+gramBytes <= len(literal) && cost > 1; at += gramBytes {
		consider(at)
	}
	// A gram with an open byte takes many entries, but may be the only one, or far rarer.
	if cost > openForms && at+gramBytes-1 == len(literal) {
		consider(at)
	}
	if cost > openForms && alignment == gramBytes-1 {
		consider(-1)
	}
	return offset, cost
}

// eachGram yields the gram at offset, in every form if one of its bytes lies outside literal.
func eachGram(literal string, offset int, yield func(gram uint32)) {
	var gram uint32
	openShift := -1
	for i := range gramBytes {
		if at := offset + i; at >= 0 && at < len(literal) {
			gram |= uint32(literal[at]) << (8 * i)
		} else {
			openShift = 8 * i
		}
	}
	if openShift < 0 {
		yield(gram)
		return
	}
	for c := range uint32(256) {
		if c&foldBits != 0 {
			yield(gram | c<<openShift)
		}
	}
}

// skip returns the first position from at on, in steps of gramBytes, whose slot
// is occupied, or one past the last whole gram. Nearly all time is spent here.
func (f *filter) skip(text []byte, at int) int {
	occupied := &f.occupied
	for ; at+32 <= len(text); at += 32 {
		chunk := (*[32]byte)(text[at : at+32])
		if occupied[slotOf(binary.LittleEndian.Uint32(chunk[0:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[4:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[8:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[12:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[16:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[20:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[24:]))]|
			occupied[slotOf(binary.LittleEndian.Uint32(chunk[28:]))] != 0 {
			break
		}
	}
	for at+gramBytes <= len(text) && occupied[slotOf(binary.LittleEndian.Uint32(text[at:]))] == 0 {
		at += gramBytes
	}
	return at
}

// search calls found for each literal of a wanted pattern that starts after
// from and before to, with a position inside it, until found returns false. It
// may report some just outside that range too. Text must go on for a byte after
// any literal. It returns how many occupied slots it met.
func (f *filter) search(text []byte, from, to int, wanted []bool, found func(pattern, at int) bool) (stops int) {
	probed := text[:min(len(text), to+maxLiteral+gramBytes)]
	for at := f.skip(probed, from); at+gramBytes <= len(probed); at = f.skip(probed, at+gramBytes) {
		stops++
		gram := binary.LittleEndian.Uint32(text[at:]) | foldBits
		for next := f.first[slotOf(gram)/slotsPerChain]; next != 0; {
			e := &f.entries[next-1]
			next = e.next
			start := at - int(e.offset)
			if e.gram == gram && wanted[e.pattern] && start >= 0 && hasFoldedPrefix(text[start:], e.literal) &&
				!found(int(e.pattern), max(at, start)) {
				return stops
			}
		}
	}
	return stops
}

func hasFoldedPrefix(text []byte, lowered string) bool {
	if len(text) < len(lowered) {
		return false
	}
	for i := range len(lowered) {
		if lower(text[i]) != lowered[i] {
			return false
		}
	}
	return true
}
