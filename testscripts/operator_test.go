package testscripts

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"bailinghub/core/digests"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// The archive, completion and operator scenarios can also use:
//
//	spell FILE [N TEXT]...      writes each TEXT, with Go's escapes, N times
//	spell-id VAR TEXT           sets a variable to TEXT, with Go's escapes
//	hub-text PATH FILE          asserts that the strings at PATH of `sandbox state`, joined, are FILE
//	folder-of VAR ID            sets a variable to a conversation's folder below the home
//	record-of VAR ID            sets a variable to an invocation's record below the home
//	count-files DIR N           asserts how many files are below DIR
//	backdate KEY FIELD DURATION moves the times in a record's FIELD back
//	paste CODE PATH [OLD NEW]   gives the command at PATH of the last output to sh
//	paste-quoted CODE FILE      the same for the last `command` in FILE, such as stderr
//	fits-terminal               asserts that stdout, apart from commands, fits 80 columns
func init() {
	topicCommands["spell"] = plain(1, spellCommand)
	topicCommands["spell-id"] = plain(2, func(ts *testscript.TestScript, args []string) { ts.Setenv(args[0], unescaped(ts, args[1])) })
	topicCommands["hub-text"] = plain(2, hubTextCommand)
	topicCommands["folder-of"] = plain(2, func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], "conversations/"+digests.Of(args[1]))
	})
	topicCommands["record-of"] = plain(2, func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], ledger.RecordKey(ledger.RecordName(args[1])))
	})
	topicCommands["count-files"] = plain(2, countFilesCommand)
	topicCommands["backdate"] = plain(3, backdateCommand)
	topicCommands["paste"] = plain(2, func(ts *testscript.TestScript, args []string) {
		pasteLine(ts, args[0], strings.NewReplacer(args[2:]...).Replace(gjson.Get(harnessOf(ts).document, args[1]).Str))
	})
	topicCommands["paste-quoted"] = plain(2, func(ts *testscript.TestScript, args []string) {
		pieces := strings.Split(ts.ReadFile(args[1]), "`")
		pasteLine(ts, args[0], pieces[max(0, len(pieces)-2)])
	})
	topicCommands["fits-terminal"] = plain(0, func(ts *testscript.TestScript, _ []string) {
		for line := range strings.SplitSeq(harnessOf(ts).document, "\n") {
			if uniseg.StringWidth(line) > 80 && !strings.HasPrefix(strings.TrimLeft(line, " `"), "bailinghub ") {
				ts.Fatalf("too wide: %s", line)
			}
		}
	})
}

func unescaped(ts *testscript.TestScript, escaped string) string {
	value, err := strconv.Unquote(`"` + escaped + `"`)
	ts.Check(err)
	return value
}

func spellCommand(ts *testscript.TestScript, args []string) {
	var content strings.Builder
	for rest := args[1:]; len(rest) >= 2; rest = rest[2:] {
		n, err := strconv.Atoi(rest[0])
		ts.Check(err)
		content.WriteString(strings.Repeat(unescaped(ts, rest[1]), n))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content.String()), 0o600))
}

func hubTextCommand(ts *testscript.TestScript, args []string) {
	var got strings.Builder
	for _, part := range gjson.Get(quietly(ts, "sandbox", "state"), args[0]).Array() {
		got.WriteString(part.Str)
	}
	if want := ts.ReadFile(args[1]); got.String() != want {
		ts.Fatalf("the Hub has %d bytes (%.80q), want %d (%.80q)", got.Len(), got.String(), len(want), want)
	}
}

func countFilesCommand(ts *testscript.TestScript, args []string) {
	var files []string
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))
	if strconv.Itoa(len(files)) != args[1] {
		ts.Fatalf("there are %d files: %s", len(files), strings.Join(files, "\n"))
	}
}

func backdateCommand(ts *testscript.TestScript, args []string) {
	store, key := storeOf(ts), args[0]
	by, err := time.ParseDuration(args[2])
	ts.Check(err)
	raw, err := store.Read(context.Background(), key, 1<<20)
	ts.Check(err)
	record := gjson.ParseBytes(raw)
	data := regexp.MustCompile(`"`+args[1]+`":"[^"]+"`).ReplaceAllStringFunc(record.Get("data").Raw, func(field string) string {
		name, value, _ := strings.Cut(field, ":")
		var at time.Time
		ts.Check(json.Unmarshal([]byte(value), &at))
		return name + `:"` + at.Add(-by).Format(time.RFC3339) + `"`
	})
	kind := stores.Kind[jsontext.Value]{Schema: record.Get("schema").Str, Version: int(record.Get("version").Int()), Limit: 1 << 20}
	ts.Check(kind.Put(context.Background(), store, key, jsontext.Value(data)))
}

// pasteLine runs a line as an operator would: in a shell that names no conversation.
func pasteLine(ts *testscript.TestScript, code, line string) {
	if !strings.HasPrefix(line, "bailinghub ") {
		ts.Fatalf("not a command: %q", line)
	}
	ts.Logf("$ %s", line)
	shell, err := exec.LookPath("sh")
	ts.Check(err)
	p := prepare(ts, []string{"bailinghub"})
	p.cmd.Path, p.cmd.Args = shell, []string{"sh", "-c", "unset BAILINGHUB_CONVERSATION BAILINGHUB_TURN; " + line}
	ts.Check(p.cmd.Start())
	p.expect(ts, code)
}
