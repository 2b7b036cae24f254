package sheet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"bailinghub/core/fault"
)

// spool is a private temporary file that is written once and then read.
type spool struct {
	file   *os.File
	buffer *bufio.Writer
	size   int64
	named  bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "bailinghub-sheet-")
	if err != nil {
		return nil, spoolFailure(err)
	}
	// Without its name, nothing is left even after a kill. Windows refuses this until it is closed.
	return &spool{file: file, buffer: bufio.NewWriterSize(file, 64<<10), named: os.Remove(file.Name()) != nil}, nil
}

func (s *spool) Write(data []byte) (int, error) {
	n, err := s.buffer.Write(data)
	s.size += int64(n)
	return n, spoolFailure(err)
}

func (s *spool) flush() error { return spoolFailure(s.buffer.Flush()) }

func (s *spool) reader() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.size) }

func (s *spool) close() {
	_ = s.file.Close()
	if s.named {
		_ = os.Remove(s.file.Name())
	}
}

func spoolFailure(err error) error {
	if err == nil {
		return nil
	}
	return fault.StorageError.New("the temporary copy of the file could not be written or read").
		Next("Make room in the temporary directory, or name another in TMPDIR (TMP on Windows).").Detailed("%v", err)
}

// orFault keeps an error that already has its code, or is the context's, and
// gives any other as the detail of failure.
func orFault(err error, failure *fault.Error) error {
	if _, known := errors.AsType[*fault.Error](err); known || err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return failure.Detailed("%v", err)
}

// copyInput also returns what identifies the source, if it is a file.
func copyInput(ctx context.Context, name string, stdin io.Reader) (*spool, os.FileInfo, error) {
	copied, err := newSpool()
	if err != nil {
		return nil, nil, err
	}
	var source os.FileInfo
	// A pipe can block for ever, and a signal must still end us.
	done := make(chan error, 1)
	go func() {
		var err error
		source, err = copyInto(copied, name, stdin)
		done <- orFault(err, fault.InvalidInput.New("the file cannot be read"))
	}()
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case err = <-done:
	}
	if err != nil {
		copied.close()
		return nil, nil, err
	}
	return copied, source, nil
}

func copyInto(copied *spool, name string, input io.Reader) (os.FileInfo, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	tooLarge := fault.InputTooLarge.New("the file is larger than %d MiB", MaxFileBytes>>20).Next(splitAdvice)
	before := regularFile(input)
	if before != nil && before.Size() > MaxFileBytes {
		return nil, tooLarge
	}
	_, err := io.Copy(copied, io.LimitReader(input, MaxFileBytes+1))
	if copied.size > MaxFileBytes {
		return nil, tooLarge
	}
	if after := regularFile(input); before != nil && after != nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		return nil, fault.InvalidInput.New("the file changed while it was read").Next("Run the command again once the file is complete.")
	}
	return before, cmp.Or(err, copied.flush())
}

func regularFile(input io.Reader) os.FileInfo {
	if file, ok := input.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info
		}
	}
	return nil
}
