package configs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unwaive/unwaive/harness/textfile"
)

// validator is a section that checks its own values once they are decoded.
type validator interface{ validate() error }

// keyError is what validate returns to have the error placed at a key's line.
type keyError struct{ key, problem string }

func (e keyError) Error() string { return e.key + " " + e.problem }

// decodeStrict lays node over *target. Unlike the YAML library, it merges into
// the entries of a map, takes a Path from dir, and words errors for people.
func decodeStrict[T any](file, dir string, node *yaml.Node, target *T) error {
	if node == nil {
		return nil
	}
	return strictDecoder{file: file, dir: dir}.decode(node, reflect.ValueOf(target).Elem(), "")
}

type strictDecoder struct{ file, dir string }

func (d strictDecoder) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", d.file, node.Line, fmt.Sprintf(format, args...))
}

func (d strictDecoder) decode(node *yaml.Node, value reflect.Value, name string) error {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		return nil
	}
	var err error
	switch _, custom := value.Addr().Interface().(yaml.Unmarshaler); {
	case custom:
		err = d.scalar(node, value, name)
	case value.Kind() == reflect.Pointer:
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		return d.decode(node, value.Elem(), name)
	case value.Kind() == reflect.Struct, value.Kind() == reflect.Map:
		err = d.mapping(node, value, name)
	case value.Kind() == reflect.Slice:
		err = d.list(node, value, name)
	default:
		err = d.scalar(node, value, name)
	}
	if err != nil {
		return err
	}
	return d.validate(node, value, name)
}

func (d strictDecoder) validate(node *yaml.Node, value reflect.Value, name string) error {
	section, ok := value.Addr().Interface().(validator)
	// Parsing the hundreds of built-in patterns would slow every command; the scanner checks them.
	if _, isPattern := section.(*Pattern); !ok || isPattern && d.dir == "" {
		return nil
	}
	err := section.validate()
	if err == nil {
		return nil
	}
	if placed, ok := errors.AsType[keyError](err); ok {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == placed.key {
				node = pair[0]
			}
		}
		return d.errorf(node, "%s %s", dotted(name, placed.key), placed.problem)
	}
	return d.errorf(node, "%s: %v", name, err)
}

func (d strictDecoder) scalar(node *yaml.Node, value reflect.Value, name string) error {
	err := node.Decode(value.Addr().Interface())
	_, wrongType := errors.AsType[*yaml.TypeError](err)
	// The library would cut 2.5 down to 2.
	if wrongType || (err == nil && value.Kind() == reflect.Int && node.Tag == "!!float") {
		return d.errorf(node, "%s must be %s", name, describeKind(value.Kind()))
	}
	if err != nil {
		return d.errorf(node, "%s: %v", name, err)
	}
	if path, ok := value.Addr().Interface().(*Path); ok {
		*path = path.from(d.dir)
	}
	return nil
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	default:
		return "a single value; put it in quotes if it starts with [ or {"
	}
}

func (d strictDecoder) list(node *yaml.Node, value reflect.Value, name string) error {
	if node.Kind != yaml.SequenceNode {
		return d.errorf(node, "%s must be a list, such as [a, b]", name)
	}
	value.Set(reflect.MakeSlice(value.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if err := d.decode(item, value.Index(i), name); err != nil {
			return err
		}
	}
	return nil
}

func (d strictDecoder) mapping(node *yaml.Node, value reflect.Value, name string) error {
	if node.Kind != yaml.MappingNode {
		return d.errorf(node, "%s must hold lines of the form key: value", orTopLevel(name))
	}
	// Decoding to a map resolves << merges and refuses a repeated key.
	var entries map[string]yaml.Node
	if err := node.Decode(&entries); err != nil {
		return fmt.Errorf("%w; keep one", textfile.YAMLError(d.file, err))
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[key]
		if value.Kind() == reflect.Map {
			if err := d.mapEntry(&entry, value, key, name); err != nil {
				return err
			}
			continue
		}
		known := yamlKeys(value.Type())
		index := slices.Index(known, strings.ReplaceAll(strings.ToLower(key), "-", "_"))
		if index < 0 {
			return d.errorf(keyNode(node, key), "unknown key %q in %s; use one of: %s", key, orTopLevel(name), strings.Join(known, ", "))
		}
		if err := d.decode(&entry, value.Field(index), dotted(name, key)); err != nil {
			return err
		}
	}
	return nil
}

func (d strictDecoder) mapEntry(node *yaml.Node, table reflect.Value, key, name string) error {
	if table.IsNil() {
		table.Set(reflect.MakeMap(table.Type()))
	}
	typedKey := reflect.ValueOf(key).Convert(table.Type().Key())
	entry := reflect.New(table.Type().Elem()).Elem()
	if existing := table.MapIndex(typedKey); existing.IsValid() {
		entry.Set(existing)
	}
	if err := d.decode(node, entry, dotted(name, key)); err != nil {
		return err
	}
	table.SetMapIndex(typedKey, entry)
	return nil
}

// yamlKeys lists a section's keys in field order. Every field needs a yaml tag.
func yamlKeys(section reflect.Type) []string {
	keys := make([]string, section.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(section.Field(i).Tag.Get("yaml"), ",")
	}
	return keys
}

func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0]
		}
	}
	return mapping
}

func dotted(section, key string) string {
	if section == "" {
		return key
	}
	return section + "." + key
}

func orTopLevel(name string) string {
	if name == "" {
		return "the file"
	}
	return name
}

// Path is a file name. In a config file, a relative one starts at that file's
// folder and ~/ at the user's home.
type Path string

func (p Path) from(dir string) Path {
	if rest, ok := strings.CutPrefix(string(p), "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return Path(filepath.Join(home, rest))
		}
	}
	if p == "" || filepath.IsAbs(string(p)) || strings.Contains(string(p), "://") {
		return p
	}
	return Path(filepath.Join(dir, string(p)))
}
