package sheet

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"bailinghub/core/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// describe writes a table as "a|b 2:x|y", or the failure.
func describe(f *File, err error) string {
	if err != nil {
		return fmt.Sprintf("exit %d: %s. %s", fault.ClassOf(err), fault.From(err).Message, fault.From(err).NextAction.String())
	}
	described := strings.Join(f.Columns, "|")
	for row, err := range f.Rows() {
		var cells []string
		for _, cell := range must(row, err).Cells {
			if cell.Doubt != "" {
				cell.Text += "?"
			}
			cells = append(cells, cell.Shown())
		}
		described += fmt.Sprintf(" %d:%s", row.Line, strings.Join(cells, "|"))
		if row.Hidden {
			described += "(hidden)"
		}
	}
	return described
}

func wantTable(t *testing.T, content string, options Options, want string) {
	t.Helper()
	options.Columns = []string{"id"}
	f, err := Open(t.Context(), "-", strings.NewReader(content), options)
	if err == nil {
		defer f.Close()
	}
	if got := describe(f, err); got != want && (err == nil || !strings.HasPrefix(want, "exit") || !strings.HasPrefix(got, want)) {
		t.Errorf("%.80q:\n got %.300q\nwant %.300q", content, got, want)
	}
}

func TestTextFiles(t *testing.T) {
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id\tname\r\n1\t张三\r\n"))
	for content, want := range map[string]string{
		"\uFEFFid,name\n007,a":                      "id|name 2:007|a",
		utf16:                                       "id|name 2:1|张三",
		"id,name\r\r\n1,\"a\"\r\r\n2,b\r\r\n":       "id|name 2:1|a 3:2|b",
		"id,name\r1,a\r\r2,b":                       "id|name 2:1|a 4:2|b",
		"sep=:\nid:name\n1:a,b\n":                   "id|name 3:1|a,b",
		"\"Counts\" of April, all\n\nID;a,b\n1;2,5": "ID|a,b 4:1|2,5",
		"id,name\n1,\"a\r\nb\"\n\n,\n2\n":           "id|name 2:1|a\nb 6:2|",
		"id,name,,\n1,a,,\n2,b,c,\n":                "id|name 2:1|a 3:2|b|c",
		"id,name\n1,a\n\uFEFFID,Name\n2,b\n":        "id|name 2:1|a 4:2|b",
		"id,name\n1,5\" pipe\n=\"02\",\"b,c\"\n":    "id|name 2:1|5\" pipe 3:02|b,c",
		"id, name\n1, \"a,b\"\n":                    "id|name 2:1|a,b",
		"id\ta\tb\n1\t\t x\n":                       "id|a|b 2:1|| x",
		"id,name\n":                                 "id|name",
		"Title\nno,name\n1,a\n":                     "no|name 3:1|a",
		"{\"id\":1}\n\n{\"b\":[1],\"id\":\" x\"}":   "id|b 1:1| 3: x|[1]",
		"id,name\n1,a\n2,\"b\n3,c\n":                "exit 3: line 3 has a quote that is not closed",
		"id,a,b\n1,5\" pipe,\"b\n2,c,d\n":           "exit 3: line 2 has a quote",
		"id,a,b\n1, \"x,y\"\n":                      "exit 3: line 2 has a quote",
		"id,name\n1,caf\xE9\n":                      "exit 3: line 2 is not valid UTF-8 text. Name the file's encoding, such as gbk",
		utf16[2:]:                                   "exit 3: line 1 is not valid UTF-8",
		"{\"id\":1}\n{\"id\":2,\"id\":3}\n":         "exit 3: line 2 is not one JSON object",
		"[{\"id\":1}]":                              "exit 3: the file is a JSON array",
		"\n \n":                                     "exit 3: the file is empty",
		"\xD0\xCF\x11\xE0":                          "exit 3: the file is an old .xls",
		"id\n" + strings.Repeat("x", MaxRowBytes+1): "exit 3: line 2 is larger than 4 MiB",
		"id\n\"" + strings.Repeat("xyz\n", 5<<18):   "exit 3: line 2 is larger than 4 MiB",
		"id\n" + strings.Repeat("x,", MaxColumns+1): "exit 3: line 2 has more than 16384 columns",
		"id\n" + strings.Repeat("x\n", MaxRows+1):   "exit 3: the file has more than 1000000 rows",
	} {
		wantTable(t, content, Options{}, want)
	}
	wantTable(t, must(simplifiedchinese.GBK.NewEncoder().String("id,名\n1,张三")), Options{Encoding: "GBK"}, "id|名 2:1|张三")
	wantTable(t, utf16, Options{Encoding: "gbk"}, "id|name 2:1|张三")
	wantTable(t, "id", Options{Encoding: "ansi"}, `exit 3: the encoding "ansi" is not known`)
	wantTable(t, "id", Options{Sheet: "A"}, "exit 3: a sheet was named")
}

func TestEveryPassSeesTheSameRows(t *testing.T) {
	path, temporary := filepath.Join(t.TempDir(), "in.csv"), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("TMP", temporary)
	must(0, os.WriteFile(path, []byte("id\n1\n"), 0o600))
	f := must(Open(t.Context(), path, nil, Options{}))
	must(0, os.WriteFile(path, []byte("id\n2\n"), 0o600))
	for range 2 {
		if got := describe(f, nil); got != "id 2:1" {
			t.Errorf("got %q", got)
		}
	}
	if left := must(os.ReadDir(temporary)); len(left) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a kill would leave %v", left)
	}
	f.Close()
	if left := must(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "huge.csv")))
	defer file.Close()
	must(0, file.Truncate(MaxFileBytes+1))
	if _, err := Open(t.Context(), "-", file, Options{}); !fault.Is(err, fault.InputTooLarge) || must(file.Seek(0, io.SeekCurrent)) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestASilentPipeCanBeInterrupted(t *testing.T) {
	pipe, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, "-", pipe, Options{}); !fault.Is(err, fault.Interrupted) {
		t.Errorf("got %v", err)
	}
}
