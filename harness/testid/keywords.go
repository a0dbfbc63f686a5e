package testid

import (
	"path"
	"strings"
)

// maxKeywordTokens bounds the parser's recursion.
const maxKeywordTokens = 1000

// matchKeywords evaluates pytest's -k expression on a node id. A word that the
// id lacks is Maybe, not No: it can still name a mark, a folder or a parameter.
func matchKeywords(expression, node string) Answer {
	file := File(node)
	parser := keywordParser{
		tokens: strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(expression)),
		names:  strings.ToLower(path.Base(file) + node[len(file):]),
	}
	if len(parser.tokens) > maxKeywordTokens {
		return Maybe
	}
	answer := parser.or()
	if parser.malformed || len(parser.tokens) > 0 {
		return Maybe
	}
	return answer
}

type keywordParser struct {
	tokens    []string
	names     string
	malformed bool
}

func (p *keywordParser) accept(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *keywordParser) or() Answer {
	answer := p.and()
	for p.accept("or") {
		answer = max(answer, p.and())
	}
	return answer
}

func (p *keywordParser) and() Answer {
	answer := p.operand()
	for p.accept("and") {
		answer = min(answer, p.operand())
	}
	return answer
}

func (p *keywordParser) operand() Answer {
	switch {
	case p.accept("not"):
		return Yes - p.operand()
	case p.accept("("):
		answer := p.or()
		p.malformed = !p.accept(")") || p.malformed
		return answer
	case len(p.tokens) == 0:
		p.malformed = true
		return Maybe
	}
	word := strings.ToLower(p.tokens[0])
	p.tokens = p.tokens[1:]
	// pytest looks for a word in each name alone, never across a ::.
	if !strings.Contains(word, ":") && strings.Contains(p.names, word) {
		return Yes
	}
	return Maybe
}
