package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on every YAML file that is read.
const (
	MaxYAMLBytes = 4 << 20
	maxYAMLDepth = 64
	// maxYAMLNodes counts an alias at the size of what it points to.
	maxYAMLNodes = 1_000_000
)

// ReadYAML returns the root of a file's one YAML document, or nil when the
// file holds none.
func ReadYAML(path string) (*yaml.Node, error) {
	text, err := Read(path, MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	return ParseYAML(path, text)
}

// ParseYAML is ReadYAML for text in memory; name stands in error messages.
func ParseYAML(name string, text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w; fix the YAML there (indent with spaces, and quote text that holds ': ' or ' #')", YAMLError(name, err))
		}
		content := document.Content[0]
		if content.Tag == "!!null" {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here; remove the --- above it", name, content.Line)
		}
		budget := maxYAMLNodes
		if !withinLimits(content, 1, &budget) {
			return nil, fmt.Errorf("%s: nests deeper than %d levels or expands to more than %d values; flatten it or use fewer aliases", name, maxYAMLDepth, maxYAMLNodes)
		}
		root = content
	}
}

func withinLimits(node *yaml.Node, depth int, budget *int) bool {
	*budget--
	if depth > maxYAMLDepth || *budget < 0 {
		return false
	}
	if node.Alias != nil {
		return withinLimits(node.Alias, depth+1, budget)
	}
	for _, child := range node.Content {
		if !withinLimits(child, depth+1, budget) {
			return false
		}
	}
	return true
}

var yamlLine = regexp.MustCompile(`line (\d+): (.*)`)

// YAMLError rewords an error of the YAML library as file:line: message.
func YAMLError(name string, err error) error {
	if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("%s:%s: %s", name, match[1], match[2])
	}
	return fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "yaml: "))
}
