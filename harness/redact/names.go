package redact

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// secretWords end the name of a secret.
	secretWords = strings.Fields("token password passwd passphrase psw secret credential credentials apikey authtoken accesstoken pgpassword jwt")
	// keyKinds come before "key" in the name of a secret.
	keyKinds = strings.Fields("api access secret private auth account license encryption signing ngc")
	// modelTokens come before "token" when it is a piece of a model's text.
	modelTokens = strings.Fields(`eos bos eot pad unk sep cls mask per first next last max min num stop end start
		output input new draft special image video audio think bad no`)
	// aboutSecrets end the name of a variable that describes a secret without holding it.
	aboutSecrets = strings.Fields("file path dir url uri endpoint usr user username name id ids env sock helper type mode length limit")
)

// ordinaryText is what outcomes are read from. A secret that is part of it
// hides nothing, and masking it would make a run's results unreadable.
const ordinaryText = `serving benchmark result|total requests|successful requests|failed requests|benchmark duration|
total input tokens|total generated tokens|request throughput|output token throughput|total token throughput|
user throughput|median|num_prompts|testsuites|testcase|classname|message|failures|skipped|errors|passed|pytest|unittest|
enabled|disabled|default|required`

const shortestSecret = 6

// distinctive reports whether a value can be masked wherever it stands.
func distinctive(value string) bool {
	return len(value) >= shortestSecret && strings.Trim(value, "0123456789.,+-*") != "" &&
		!strings.Contains(ordinaryText, strings.ToLower(value))
}

// isSwitch reports a value that turns something on or off, also at the start of a test id's parameters.
func isSwitch(value string) bool {
	word, _, _ := strings.Cut(strings.ToLower(value[:min(len(value), len("false-"))]), "-")
	return slices.Contains([]string{"true", "false", "none", "null"}, strings.TrimRight(word, "]"))
}

// secretName reports whether a flag, key or parameter is named like a secret.
func secretName(name string) bool {
	parts := words(name)
	return len(parts) > 0 && secretWord(parts, len(parts)-1)
}

// secretVariable is wider than secretName, since a variable's value is masked
// only if it is distinctive.
func secretVariable(name string) bool {
	parts := words(name)
	// Whoever has a webhook's URL can post to it.
	if last := len(parts) - 1; last >= 0 && (parts[last] == "webhook" || (last > 0 && parts[last-1] == "webhook" && parts[last] == "url")) {
		return true
	}
	if len(parts) == 0 || slices.Contains(aboutSecrets, parts[len(parts)-1]) {
		return false
	}
	if len(parts) > 1 && slices.Contains([]string{"key", "pass", "pwd", "pat", "auth", "cookie"}, parts[len(parts)-1]) {
		return true
	}
	for i := range parts {
		if secretWord(parts, i) {
			return true
		}
	}
	return false
}

func secretWord(parts []string, i int) bool {
	before := ""
	if i > 0 {
		before = parts[i-1]
	}
	switch parts[i] {
	case "key":
		return slices.Contains(keyKinds, before)
	case "token":
		return !slices.Contains(modelTokens, before)
	default:
		return slices.Contains(secretWords, parts[i])
	}
}

// words splits snake_case, kebab-case and camelCase into lower-case words.
func words(name string) []string {
	var spaced strings.Builder
	afterLower := false
	for _, r := range name {
		if !unicode.IsLetter(r) || (afterLower && unicode.IsUpper(r)) {
			spaced.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			spaced.WriteRune(unicode.ToLower(r))
		}
		afterLower = unicode.IsLower(r)
	}
	return strings.Fields(spaced.String())
}

func isName(text string) bool {
	return nameBytes.run([]byte(text), 0) == len(text)
}
