package textfile

import "go.yaml.in/yaml/v3"

// Field follows keys down from node, and returns nil when one is absent or
// null. It reads as PyYAML does, which the library's decoder would refuse to:
// the last of a repeated key wins.
func Field(node *yaml.Node, keys ...string) *yaml.Node {
	node = unalias(node)
	for _, key := range keys {
		node = lookUp(node, key)
	}
	if node == nil || node.Tag == "!!null" {
		return nil
	}
	return node
}

func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	var merged []*yaml.Node
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		name, value := mapping.Content[i], mapping.Content[i+1]
		if name.Tag == "!!merge" {
			merged = append(merged, Items(value)...)
		} else if name.Value == key {
			return unalias(value)
		}
	}
	for _, base := range merged {
		if value := lookUp(base, key); value != nil {
			return value
		}
	}
	return nil
}

// Items returns the elements of a list. A lone value is a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	if node = Field(node); node == nil {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	var items []*yaml.Node
	for _, item := range node.Content {
		if item = Field(item); item != nil {
			items = append(items, item)
		}
	}
	return items
}

// Text returns the text of the value that Field finds, or "".
func Text(node *yaml.Node, keys ...string) string {
	if node = Field(node, keys...); node == nil {
		return ""
	}
	return node.Value
}

// Texts returns the text of each item of the list that Field finds.
func Texts(node *yaml.Node, keys ...string) []string {
	var texts []string
	for _, item := range Items(Field(node, keys...)) {
		texts = append(texts, item.Value)
	}
	return texts
}

func unalias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Alias != nil {
		return node.Alias
	}
	return node
}
