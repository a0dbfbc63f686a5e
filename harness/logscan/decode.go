package logscan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/unwaive/unwaive/harness/textfile"
)

const (
	sniffBytes = 1024
	// A gzip file may unpack to freeBytes plus maxRatio times its own size. Real
	// logs shrink 10 to 50 times; only a file made to waste time nears 1,000.
	freeBytes = 256 << 20
	maxRatio  = 500
)

var errNotText = errors.New("is not a text log; give the log itself, plain or compressed with gzip")

// packedFormats start the files that people mistake for logs.
var packedFormats = []string{"\x7fELF", "PK\x03\x04", "\x28\xb5\x2f\xfd", "\xfd7zXZ\x00", "BZh91AY", "\x89PNG", "%PDF-"}

// Decode returns the text of a log as the scanner reads it.
func Decode(stream io.Reader) (io.Reader, error) { return decode(stream) }

// decode returns a stream's text: unpacked, in UTF-8 and with no byte order mark.
func decode(stream io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReaderSize(stream, sniffBytes)
	head, err := text.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.Equal(head, []byte("\x1f\x8b")) {
		packed := &countingReader{source: text}
		unpacked, err := gzip.NewReader(bufio.NewReaderSize(packed, 64<<10))
		if err != nil {
			return nil, damagedGzip(err)
		}
		text = bufio.NewReaderSize(&gzipGuard{packed: packed, unpacked: countingReader{source: unpacked}}, sniffBytes)
	}
	// A failed read fails again when the text is scanned.
	head, _ = text.Peek(8)
	switch {
	case hasAnyPrefix(head, packedFormats...):
		return nil, errNotText
	case hasAnyPrefix(head, "\xff\xfe", "\xfe\xff"):
		return bufio.NewReaderSize(textfile.Decode(text), sniffBytes), nil
	case hasAnyPrefix(head, "\xef\xbb\xbf"):
		_, err = text.Discard(3)
		return text, err
	}
	return text, nil
}

func hasAnyPrefix(text []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return true
		}
	}
	return false
}

func damagedGzip(err error) error {
	return fmt.Errorf("the gzip data is cut short or damaged (%w); copy the file again", err)
}

type countingReader struct {
	source io.Reader
	count  int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	read, err := r.source.Read(buffer)
	r.count += int64(read)
	return read, err
}

// A gzipGuard ends a stream that unpacks beyond the limit.
type gzipGuard struct {
	packed   *countingReader
	unpacked countingReader
}

func (g *gzipGuard) Read(buffer []byte) (int, error) {
	if g.unpacked.count > freeBytes+maxRatio*g.packed.count {
		return 0, fmt.Errorf("unpacks to more than the limit of %d MiB plus %d times its size; if it really is a log, pipe it in through zcat", freeBytes>>20, maxRatio)
	}
	read, err := g.unpacked.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedGzip(err)
	}
	return read, err
}
