package serve

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
)

// ErrLineTooLong stands for a line that was skipped. The lines after it follow.
var ErrLineTooLong = errors.New("the line is too long")

// Lines yields the lines of in that are not blank, until it ends or ctx does. Unlike
// a bufio.Scanner it outlives a line of more than limit bytes.
func Lines(ctx context.Context, in io.Reader, limit int) iter.Seq2[[]byte, error] {
	type reading struct {
		line []byte
		err  error
	}
	return func(yield func([]byte, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// A read cannot be interrupted, so it has a goroutine of its own.
		readings := make(chan reading)
		go func() {
			for buffered := bufio.NewReaderSize(in, 64<<10); ctx.Err() == nil; {
				line, err := readLine(buffered, limit)
				select {
				case readings <- reading{line, err}:
				case <-ctx.Done():
				}
				if err != nil && !errors.Is(err, ErrLineTooLong) {
					return
				}
			}
		}()
		for {
			select {
			case <-ctx.Done():
				return
			case next := <-readings:
				if errors.Is(next.err, io.EOF) || !yield(next.line, next.err) || next.err != nil && !errors.Is(next.err, ErrLineTooLong) {
					return
				}
			}
		}
	}
}

func readLine(in *bufio.Reader, limit int) (line []byte, err error) {
	for tooLong := false; ; {
		piece, err := in.ReadSlice('\n')
		if tooLong = tooLong || len(line)+len(piece) > limit; tooLong {
			line = nil
		} else {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		// PowerShell begins what it pipes with a byte order mark.
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		switch {
		case tooLong:
			return nil, ErrLineTooLong
		case len(line) > 0 && (err == nil || errors.Is(err, io.EOF)):
			return line, nil
		case err != nil:
			return nil, err
		}
	}
}
