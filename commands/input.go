package commands

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// inputName is "-" for every name of stdin. Under `serve` such a file holds the other
// requests, and reading it would swallow them.
func (s *step) inputName(name string) string {
	if s.requests == nil {
		return name
	}
	// On macOS these two do not look like the file that they stand for.
	if info, err := os.Stat(name); name == "/dev/stdin" || name == "/dev/fd/0" || err == nil && os.SameFile(info, s.requests) {
		return "-"
	}
	return name
}

// readRaw reads the file that a flag names, or stdin for "-". Errors name
// the flag, and the path only as detail, since a model may see them.
func (s *step) readRaw(what, name string, limit int) (string, error) {
	if name = s.inputName(name); name == "-" {
		if s.stdinRead {
			return "", s.usage("only one input can come from stdin")
		}
		s.stdinRead = true
	}
	type outcome struct {
		data string
		err  error
	}
	// A pipe can block for ever, and a signal or --timeout must still end us.
	done := make(chan outcome, 1)
	go func() {
		data, err := readAtMost(s.Stdin, name, limit+1)
		done <- outcome{data, err}
	}()
	stopped := s.ctx.Done()
	if name == "-" && s.shared != nil {
		// That text is in memory, and even a cancelled tool call needs its reply.
		stopped = nil
	}
	select {
	case <-stopped:
		return "", s.ctx.Err()
	case read := <-done:
		return read.data, inputFailure(what, read.err, int64(len(read.data)), limit)
	}
}

// openBytes is readRaw that leaves a regular file on disk.
func (s *step) openBytes(what, name string, limit int) (content *io.SectionReader, release func(), err error) {
	name = s.inputName(name)
	info, err := os.Stat(name)
	if name == "-" || err != nil || !info.Mode().IsRegular() {
		data, err := s.readRaw(what, name, limit)
		return io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))), func() {}, err
	}
	file, err := os.Open(name)
	return io.NewSectionReader(file, 0, info.Size()), func() { _ = file.Close() }, inputFailure(what, err, info.Size(), limit)
}

func inputFailure(what string, err error, size int64, limit int) error {
	switch {
	case err != nil:
		return fault.InvalidInput.New("%s cannot be read", what).Detailed("%v", err)
	case size > int64(limit):
		return fault.InputTooLarge.New("%s is larger than %d MiB", what, limit>>20)
	}
	return nil
}

func readAtMost(stdin io.Reader, name string, limit int) (string, error) {
	var data strings.Builder
	source := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return "", err
		}
		defer file.Close()
		// Growing as it reads would hold a large file twice over.
		if info, err := file.Stat(); err == nil {
			data.Grow(int(min(info.Size(), int64(limit))))
		}
		source = file
	}
	_, err := io.Copy(&data, io.LimitReader(source, int64(limit)))
	return data.String(), err
}

// readText reads the text file that the flag names.
func (s *step) readText(flag string, limit int) (string, error) {
	data, err := s.readRaw("--"+flag, s.flags.String(flag), limit)
	if err != nil {
		return "", err
	}
	return text.Decode("--"+flag, data)
}

// textOrFile reads --<flag> or --<flag>-file, whichever was given.
func (s *step) textOrFile(flag string, limit int) (value string, given bool, err error) {
	switch file := flag + "-file"; {
	case s.flags.IsSet(flag) && s.flags.IsSet(file):
		return "", true, s.usage("give --%s or --%s, not both", flag, file)
	case s.flags.IsSet(file):
		value, err = s.readText(file, limit)
		return value, true, err
	case !utf8.ValidString(s.flags.String(flag)):
		return "", true, fault.InvalidText.New("--%s is not valid UTF-8; the shell may use a legacy encoding such as GBK or Latin-1", flag)
	}
	return s.flags.String(flag), s.flags.IsSet(flag), nil
}
