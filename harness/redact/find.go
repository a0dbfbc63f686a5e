package redact

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// The finders are written by hand because Go's regexp reads a few MB a second,
// and a run's logs can reach gigabytes.

const (
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	longestName   = 64
)

type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for _, member := range []byte(members) {
		set[member] = true
	}
	return &set
}

func allBut(others string) *byteSet {
	set := setOf(others)
	for i := range set {
		set[i] = !set[i] && i >= ' '
	}
	return set
}

// run returns where the members that start at text[from] end.
func (s *byteSet) run(text []byte, from int) int {
	for from < len(text) && s[text[from]] {
		from++
	}
	return from
}

var (
	wordBytes = setOf(alphanumerics)
	nameBytes = setOf(alphanumerics + "_-")
	afterName = setOf(" \t\"'\\=:")
	blanks    = setOf(" \t")
	quotes    = setOf(`"'\`)
	// No value takes in the punctuation of XML or JSON, which must stay well-formed.
	bareValue      = allBut(" \"'\\<>&,;()[]{}`")
	quotedValue    = allBut(`"'\<>&`)
	authorityBytes = allBut(` "\<>/?#,;`)
)

func occurrences(text, literal []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; {
			at := bytes.Index(text[from:], literal)
			if at < 0 || !yield(from+at) {
				return
			}
			from += at + len(literal)
		}
	}
}

// userinfos adds the user:password of each URL.
func userinfos(text []byte, found []span) []span {
	const mark = "://"
	for at := range occurrences(text, []byte(mark)) {
		start := at + len(mark)
		if length := bytes.LastIndexByte(text[start:authorityBytes.run(text, start)], '@'); length > 0 {
			found = append(found, span{start, start + length})
		}
	}
	return found
}

// shapes are the tokens that their issuers mark with a prefix.
var shapes = []struct {
	prefix string
	body   *byteSet
	least  int
}{
	{"hf_", wordBytes, 30},
	{"ghp_", wordBytes, 30},
	{"gho_", wordBytes, 30},
	{"ghs_", wordBytes, 30},
	{"ghu_", wordBytes, 30},
	{"ghr_", wordBytes, 30},
	{"github_pat_", nameBytes, 30},
	{"glpat-", nameBytes, 20},
	{"nvapi-", nameBytes, 20},
	{"xoxb-", nameBytes, 20},
	{"xoxp-", nameBytes, 20},
	{"sk-", nameBytes, 40},
	{"AKIA", wordBytes, 16},
	{"eyJ", setOf(alphanumerics + "_-."), 60},
	{"Bearer ", setOf(alphanumerics + "_-.~+/="), 20},
}

func tokenShapes(text []byte, found []span) []span {
	for i := 0; i+1 < len(text); i++ {
		if !wordBytes[text[i]] || (i > 0 && nameBytes[text[i-1]]) {
			continue
		}
		for _, shape := range shapes {
			body := i + len(shape.prefix)
			if text[i] != shape.prefix[0] || body > len(text) || string(text[i:body]) != shape.prefix {
				continue
			}
			if end := shape.body.run(text, body); end-body >= shape.least {
				found = append(found, span{i, end})
				i = end
				break
			}
		}
	}
	return found
}

// signedParameters are secret only in a URL's query.
var signedParameters = []string{"key", "sig", "signature", "x-amz-signature", "x-goog-signature", "auth"}

// introducers end every name that a secret can follow.
var introducers = slices.Concat(secretWords, signedParameters, []string{"authorization", "cookie"})

// endsInIntroducer is a quick test that most words fail.
func endsInIntroducer(text []byte) bool {
	return slices.ContainsFunc(introducers, func(word string) bool {
		return len(text) >= len(word) && text[len(text)-1]|0x20 == word[len(word)-1] &&
			bytes.EqualFold(text[len(text)-len(word):], []byte(word))
	})
}

// assignments adds each value that follows the name of a secret, as in
// --token V, PASSWORD=V, "api_key": "V", ?sig=V and Authorization: Basic V.
func assignments(text []byte, found []span) []span {
	for i := 0; i+1 < len(text); i++ {
		if !wordBytes[text[i]] || !afterName[text[i+1]] || !endsInIntroducer(text[:i+1]) {
			continue
		}
		if value, secret := valueAfter(text, i+1); value.end > value.start {
			if secret {
				found = append(found, value)
			}
			i = value.end - 1
		}
	}
	return found
}

// valueAfter returns the value given to the name that ends at text[nameEnd],
// and whether it is a secret. The span is empty if the name is of no interest.
func valueAfter(text []byte, nameEnd int) (value span, secret bool) {
	nameStart := nameEnd
	for nameStart > max(0, nameEnd-longestName) && nameBytes[text[nameStart-1]] {
		nameStart--
	}
	// More dashes make a heading, such as ---Inter-token Latency---.
	isFlag := nameEnd-nameStart-len(bytes.TrimLeft(text[nameStart:nameEnd], "-")) == len("--")
	separator, start := skipSeparator(text, nameEnd, isFlag)
	if separator == 0 {
		return span{}, false
	}
	name := string(text[nameStart:nameEnd])
	lower := strings.ToLower(name)
	inQuery := separator == '=' && nameStart > 0 && strings.IndexByte("?&;", text[nameStart-1]) >= 0
	isHeader := strings.HasSuffix(lower, "authorization")
	// Only the header's NAME=VALUE list is a secret; the word alone may be talk.
	if (lower == "cookie" || lower == "set-cookie") && separator == ':' {
		cookies := span{start, quotedValue.run(text, start)}
		return cookies, bytes.ContainsRune(text[start:cookies.end], '=')
	}
	if !isHeader && !secretName(name) && (!inQuery || !slices.Contains(signedParameters, lower)) {
		return span{}, false
	}
	quoted := quotes[text[start-1]]
	value = span{start, bareValue.run(text, start)}
	switch {
	case isHeader && isScheme(text[value.start:value.end]):
		start = blanks.run(text, value.end)
		return span{start, bareValue.run(text, start)}, true
	case quoted:
		if end := quotedValue.run(text, start); end < len(text) && quotes[text[end]] {
			value.end = end
		}
	}
	given := string(text[value.start:value.end])
	switch {
	case isSwitch(given) || strings.HasPrefix(given, "$") || strings.HasPrefix(given, "--"):
		return value, false
	case isFlag || inQuery || (separator == '=' && strings.Contains(lower, "passw")):
		return value, true
	case separator == ':' && !quoted && !strings.ContainsAny(name, "_-"):
		// As in "unexpected token: identifier", this may be a sentence.
		return value, distinctive(given) && strings.ContainsAny(given, "0123456789")
	default:
		return value, distinctive(given)
	}
}

// skipSeparator returns what joins a name to its value (0 for nothing), and where the value starts.
func skipSeparator(text []byte, nameEnd int, isFlag bool) (separator byte, start int) {
	at := blanks.run(text, quotes.run(text, nameEnd))
	switch {
	case at == len(text):
		return 0, 0
	case text[at] == '=' || text[at] == ':' || (isFlag && text[at] == ',' && quotes[text[at-1]]):
		separator, start = text[at], at+1
	case isFlag && blanks[text[at-1]]:
		separator, start = ' ', at
	default:
		return 0, 0
	}
	// TOKEN= followed by a blank is empty, and Token::parse is no assignment.
	if start < len(text) && (text[start] == ':' || text[start] == '=' || (separator == '=' && at == nameEnd && blanks[text[start]])) {
		return 0, 0
	}
	start = blanks.run(text, start)
	if start < len(text) && text[start] == '\\' {
		start++
	}
	if start < len(text) && quotes[text[start]] {
		start++
	}
	return separator, start
}

func isScheme(word []byte) bool {
	return slices.ContainsFunc([]string{"basic", "bearer", "token", "apikey", "negotiate"}, func(scheme string) bool {
		return bytes.EqualFold(word, []byte(scheme))
	})
}
