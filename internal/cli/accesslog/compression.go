package accesslog

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

const bufferSize = 64 << 10

// decompressed goes by the first bytes, because standard input has no name.
func decompressed(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, bufferSize)
	start, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	startsWith := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case startsWith("\x1f\x8b"):
		return gzip.NewReader(buffered)
	case startsWith("\x28\xb5\x2f\xfd"):
		// A decoder with no goroutines leaves nothing to close.
		return zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	case startsWith("BZh"):
		return bzip2.NewReader(buffered), nil
	case startsWith("\xfd7zX"):
		return nil, errors.New("it is compressed with xz: pipe it through xzcat")
	case startsWith("PK\x03\x04"), startsWith("PK\x05\x06"):
		return nil, errors.New("it is a zip archive: pipe it through unzip -p")
	}
	return buffered, nil
}
