// Package lines reads text files as people save them.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text honours a byte-order mark. Other bytes pass as they are, valid UTF-8 or not.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// A Line is one line, without its LF or CRLF.
type Line struct {
	Number    int
	Text      string
	IsTooLong bool // its text was passed over, and never held whole
}

// Each calls visit for each line of r, until the end or the first error.
func Each(r io.Reader, maxLength int, visit func(Line) error) error {
	reader := bufio.NewReaderSize(Text(r), maxLength+len("\r\n"))
	for number := 1; ; number++ {
		line := Line{Number: number}
		text, err := reader.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) {
			line.IsTooLong = true
			text, err = reader.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(text) == 0 && !line.IsTooLong {
			return nil
		}
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		if line.IsTooLong = line.IsTooLong || len(text) > maxLength; !line.IsTooLong {
			line.Text = string(text)
		}
		if visitErr := visit(line); visitErr != nil || err != nil {
			return visitErr
		}
	}
}
