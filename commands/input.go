package commands

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// readBytes reads the file that a flag names, or stdin for "-". Errors name
// the flag, and the path only as detail, since a model may see them.
func (s *step) readBytes(what, name string, limit int) ([]byte, error) {
	if name == "-" {
		if s.stdinRead {
			return nil, s.usage("only one input can come from stdin")
		}
		s.stdinRead = true
	}
	type outcome struct {
		data []byte
		err  error
	}
	// A pipe can block for ever, and a signal or --timeout must still end us.
	done := make(chan outcome, 1)
	go func() {
		data, err := readAtMost(s.Stdin, name, limit+1)
		done <- outcome{data, err}
	}()
	select {
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	case read := <-done:
		if read.err != nil {
			return nil, fault.InvalidInput.New("%s cannot be read", what).Detailed("%v", read.err)
		}
		if len(read.data) > limit {
			return nil, fault.InputTooLarge.New("%s is larger than %d MiB", what, limit>>20)
		}
		return read.data, nil
	}
}

func readAtMost(stdin io.Reader, name string, limit int) ([]byte, error) {
	var data bytes.Buffer
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		// Growing as it reads would hold a large file twice over.
		if info, err := file.Stat(); err == nil {
			data.Grow(int(min(info.Size(), int64(limit))) + bytes.MinRead)
		}
		stdin = file
	}
	_, err := data.ReadFrom(io.LimitReader(stdin, int64(limit)))
	return data.Bytes(), err
}

// readText reads the text file that the flag names.
func (s *step) readText(flag string, limit int) (string, error) {
	data, err := s.readBytes("--"+flag, s.flags.String(flag), limit)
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
