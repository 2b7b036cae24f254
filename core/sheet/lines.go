package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// headBytes is how much of a text file decides its format.
const headBytes = 256 << 10

var (
	startsAsObject = text.Pattern(`^\s*\{\s*["}]`)
	jsonExtension  = text.Pattern(`(?i)\.(json|jsonl|ndjson)$`)
	startsAsArray  = text.Pattern(`^\s*\[\s*\{`)
)

func (f *File) readText(input *io.SectionReader, options Options, keep func(Row) error) error {
	encoding, err := htmlindex.Get(cmp.Or(options.Encoding, "utf-8"))
	if err != nil {
		return fault.InvalidInput.New("the encoding %.40q is not known", options.Encoding).Next("Use a name such as gbk, big5, shift_jis, windows-1252 or utf-16le.")
	}
	open := func() *lines {
		scanner := bufio.NewScanner(transform.NewReader(io.NewSectionReader(input, 0, input.Size()), unicode.BOMOverride(encoding.NewDecoder())))
		scanner.Buffer(nil, MaxRowBytes)
		scanner.Split(splitLines)
		return &lines{scanner: scanner, encoding: cmp.Or(options.Encoding, "UTF-8")}
	}
	head, err := io.ReadAll(io.LimitReader(open(), headBytes))
	switch {
	case err != nil:
		return err
	case startsAsArray().Match(head):
		return fault.InvalidInput.New("the file is a JSON array, not JSON Lines").Next("Put one object on each line, as `jq -c '.[]'` does.")
	case startsAsObject().Match(head), jsonExtension().MatchString(f.name):
		return f.readJSONLines(open(), keep)
	}
	return f.readDelimited(open(), findDialect(head, options.Columns), keep)
}

// lines is decoded text in which every line ends with \n.
type lines struct {
	scanner  *bufio.Scanner
	encoding string
	number   int
	unread   []byte
	buffer   []byte
}

// next returns a line without its end, valid until the next call, or io.EOF.
func (l *lines) next() ([]byte, error) {
	l.number++
	if !l.scanner.Scan() {
		if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return nil, rowTooLarge(l.number)
		}
		return nil, cmp.Or(spoolFailure(l.scanner.Err()), io.EOF)
	}
	line := l.scanner.Bytes()
	// The decoder writes U+FFFD for bytes that it cannot read.
	if bytes.ContainsRune(line, '\uFFFD') || bytes.IndexByte(line, 0) >= 0 {
		return nil, fault.InvalidText.New("line %d is not valid %s text", l.number, l.encoding).
			Next(fault.NameTheEncoding)
	}
	// Files that were joined have a byte order mark each.
	return bytes.TrimPrefix(line, []byte("\uFEFF")), nil
}

func (l *lines) Read(into []byte) (int, error) {
	if len(l.unread) == 0 {
		line, err := l.next()
		if err != nil {
			return 0, err
		}
		l.buffer = append(append(l.buffer[:0], line...), '\n')
		l.unread = l.buffer
	}
	n := copy(into, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// splitLines is bufio.ScanLines that also takes the \r of Excel's "CSV
// (Macintosh)" and the \r\r\n that Python writes on Windows.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end < 0 {
		return bufio.ScanLines(data, atEOF)
	}
	switch rest := bytes.TrimLeft(data[end:min(len(data), end+3)], "\r"); {
	case len(rest) > 0 && rest[0] == '\n':
		return end + bytes.IndexByte(data[end:], '\n') + 1, data[:end], nil
	case len(data) < end+3 && !atEOF:
		return 0, nil, nil
	}
	return end + 1, data[:end], nil
}
