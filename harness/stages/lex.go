package stages

import (
	"bytes"
	"strconv"

	"github.com/unwaive/unwaive/harness/textfile"
)

type kind int

const (
	punctuation kind = iota
	word
	quoted
	comment
)

// token is a piece of Groovy. The span and text of a quoted one leave out the quotes.
type token struct {
	textfile.Span
	kind kind
	text string
}

func (t token) is(symbol string) bool { return t.kind == punctuation && t.text == symbol }

func (t token) number() (int, bool) {
	value, err := strconv.ParseUint(t.text, 10, 16)
	return int(value), t.kind == word && err == nil
}

// lex knows just enough Groovy to tell live rows from comments and strings. A
// quote that it misreads, as in a /regex/, spoils no more than its own line.
func lex(source []byte) []token {
	var tokens []token
	emit := func(kind kind, start, end int) {
		tokens = append(tokens, token{textfile.Span{Start: start, End: end}, kind, string(source[start:end])})
	}
	for at := 0; at < len(source); {
		rest, start := source[at:], at
		switch first := rest[0]; {
		case first <= ' ' || first >= 0x80:
			at++
		case bytes.HasPrefix(rest, []byte("//")):
			at += indexOrEnd(rest, bytes.IndexAny(rest, "\r\n"))
			emit(comment, start, at)
		case bytes.HasPrefix(rest, []byte("/*")) && (at == 0 || source[at-1] <= ' ' || bytes.IndexByte([]byte(",[(\xbf"), source[at-1]) >= 0):
			at += 2 + indexOrEnd(rest[2:], bytes.Index(rest[2:], []byte("*/")))
			emit(comment, start, at)
			at += len("*/")
		case first == '"' || first == '\'':
			quote := rest[:1]
			if bytes.HasPrefix(rest, bytes.Repeat(quote, 3)) {
				quote = rest[:3]
			}
			at += len(quote) + quotedLength(rest[len(quote):], quote)
			emit(quoted, start+len(quote), at)
			at += len(quote)
		case isWordByte(first):
			for at < len(source) && isWordByte(source[at]) {
				at++
			}
			emit(word, start, at)
		default:
			at++
			emit(punctuation, start, at)
		}
	}
	return tokens
}

func indexOrEnd(text []byte, index int) int {
	if index < 0 {
		return len(text)
	}
	return index
}

func quotedLength(text, quote []byte) int {
	for at := 0; at < len(text); at++ {
		switch {
		case text[at] == '\\':
			at++
		case bytes.HasPrefix(text[at:], quote), len(quote) == 1 && (text[at] == '\n' || text[at] == '\r'):
			return at
		}
	}
	return len(text)
}

func isWordByte(b byte) bool {
	return b == '_' || (b >= '0' && b <= '9') || (b|0x20 >= 'a' && b|0x20 <= 'z')
}
