package manifest

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
)

// A parser turns files into Nodes, one for each document, within the limits.
type parser struct {
	bytes, values int
	aliased       weight
}

func (p *parser) parse(file File) (roots []Node, err error) {
	if p.bytes += len(file.Data); p.bytes > MaxBytes {
		return nil, inFile(file.Name, tooLarge())
	}
	text, err := toText(file.Data)
	if err != nil {
		return nil, inFile(file.Name, err)
	}
	for _, mark := range []byte("\n,[{") {
		p.values += bytes.Count(text, []byte{mark})
	}
	if p.values > MaxValues {
		return nil, inFile(file.Name, fmt.Errorf("the input is %w of %d lines, commas and brackets", ErrLimit, MaxValues))
	}
	for part := range split(text) {
		more, err := p.parsePart(part)
		if err != nil {
			return nil, inFile(file.Name, err)
		}
		roots = append(roots, slices.DeleteFunc(more, func(root Node) bool { return root.Type == Null })...)
	}
	return roots, nil
}

// Empty reports whether the file has only blank lines, comments and document
// markers, as a chart that renders nothing leaves it.
func (f File) Empty() bool {
	text, err := toText(f.Data)
	for line := range bytes.Lines(text) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		if len(bytes.TrimPrefix(bytes.TrimSpace(line), []byte("---"))) > 0 {
			return false
		}
	}
	return err == nil
}

func tooDeep(line int) error {
	return errorAt(line, "the nesting is %w of %d levels", ErrLimit, MaxDepth)
}

// A mapBuilder gathers the entries of a map. As in kubectl, the last value for
// a key counts, even if it comes from a merge key.
type mapBuilder struct {
	entries []Node
	merged  map[string]bool
	index   map[string]int // only for a large map
}

func (b *mapBuilder) find(key string) (int, bool) {
	const searchUpTo = 16
	if b.index == nil && len(b.entries) > searchUpTo {
		b.index = map[string]int{}
		for i := range b.entries {
			b.index[b.entries[i].Key] = i
		}
	}
	if b.index != nil {
		i, ok := b.index[key]
		return i, ok
	}
	for i := range b.entries {
		if b.entries[i].Key == key {
			return i, true
		}
	}
	return 0, false
}

// add stores an entry that is written in the map or, if merged, comes from a
// merge key. One that came from a merge key is there to be replaced; the loss of
// any other is recorded.
func (b *mapBuilder) add(entry Node, merged bool) {
	if i, found := b.find(entry.Key); found {
		old := &b.entries[i]
		if !b.merged[entry.Key] && (!merged || !reflect.DeepEqual(old.Value(), entry.Value())) {
			entry.lostLine, entry.lostToMerge = int32(old.Line), merged
		}
		*old = entry
	} else {
		if b.index != nil {
			b.index[entry.Key] = len(b.entries)
		}
		b.entries = append(b.entries, entry)
	}
	if merged && b.merged == nil {
		b.merged = map[string]bool{}
	}
	if b.merged != nil {
		b.merged[entry.Key] = merged
	}
}
