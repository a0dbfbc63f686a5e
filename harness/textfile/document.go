package textfile

import (
	"bytes"
	"fmt"
	"io"
)

// Document is a file split into lines that know their bytes, so that an edit
// can leave every other byte alone.
type Document struct {
	Path string
	// Bytes is the file as saved, unless it is Transcoded from UTF-16.
	Bytes      []byte
	Transcoded bool
	Lines      []Line
}

// Span is the range Bytes[Start:End] of a Document.
type Span struct{ Start, End int }

// Line is one line. Its Span takes in the line end; its Text does not. A byte
// order mark belongs to no line.
type Line struct {
	Span
	Text string
}

// ReadDocument reads a file of at most limit bytes.
func ReadDocument(path string, limit int64) (Document, error) {
	raw, err := ReadRaw(path, limit)
	if err != nil {
		return Document{}, err
	}
	return NewDocument(path, raw)
}

// NewDocument splits raw at \n, \r\n and \r.
func NewDocument(path string, raw []byte) (Document, error) {
	document := Document{Path: path, Bytes: raw}
	if bytes.HasPrefix(raw, []byte("\xff\xfe")) || bytes.HasPrefix(raw, []byte("\xfe\xff")) {
		decoded, err := io.ReadAll(Decode(bytes.NewReader(raw)))
		if err != nil {
			return Document{}, fmt.Errorf("%s: %w; save it as UTF-8", path, err)
		}
		document.Bytes, document.Transcoded = decoded, true
	}
	all := document.Bytes
	if bytes.IndexByte(all, 0) >= 0 {
		return Document{}, fmt.Errorf("%s: holds NUL bytes; check that it is the right file, and save it as UTF-8 text", path)
	}
	for start := len(all) - len(bytes.TrimPrefix(all, []byte("\ufeff"))); start < len(all); {
		textEnd, end := len(all), len(all)
		if length := bytes.IndexAny(all[start:], "\r\n"); length >= 0 {
			textEnd, end = start+length, start+length+1
			if bytes.HasPrefix(all[textEnd:], []byte("\r\n")) {
				end++
			}
		}
		document.Lines = append(document.Lines, Line{Span{start, end}, string(all[start:textEnd])})
		start = end
	}
	return document, nil
}

// Between returns the bytes of the lines first to last, counted from 1.
func (d Document) Between(first, last int) Span {
	return Span{d.Lines[first-1].Start, d.Lines[last-1].End}
}
