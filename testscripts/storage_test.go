package testscripts

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// The storage topic's command:
//
//	spoiled [-WAY]... FILE CMD
//
// spoils the one record that the pattern FILE matches in each way in turn. CMD
// must exit 9 with that way's code, make no request, and leave the record as it
// found it. The record is then put back. -WAY leaves out one way.
func init() { topicCommands["spoiled"] = plain(3, spoiledCommand) }

type spoiler struct {
	how, code string
	// spoil may use spare, a free name outside the home.
	spoil func(name, spare string, sound []byte) error
}

func spoilers() []spoiler {
	rewrite := func(from, to string) func(name, _ string, sound []byte) error {
		return func(name, _ string, sound []byte) error {
			return os.WriteFile(name, bytes.Replace(sound, []byte(from), []byte(to), 1), 0o600)
		}
	}
	return []spoiler{
		{"cut short", "storage_corrupt", func(name, _ string, sound []byte) error { return os.Truncate(name, int64(len(sound)/2)) }},
		{"edited", "storage_corrupt", rewrite(`"checksum":"`, `"checksum":"0`)},
		{"newer", "storage_newer", rewrite(`"version":`, `"version":9`)},
		{"loosened", "storage_unsafe", func(name, _ string, _ []byte) error { return os.Chmod(name, 0o644) }},
		{"hard link", "storage_unsafe", func(name, spare string, _ []byte) error { return os.Link(name, spare) }},
		{"symbolic link", "storage_unsafe", func(name, spare string, _ []byte) error {
			return errors.Join(os.Rename(name, spare), os.Symlink(spare, name))
		}},
		{"missing", "storage_corrupt", func(name, _ string, _ []byte) error { return os.Remove(name) }},
	}
}

func spoiledCommand(ts *testscript.TestScript, args []string) {
	ways := spoilers()
	for ; strings.HasPrefix(args[0], "-"); args = args[1:] {
		ways = slices.DeleteFunc(ways, func(way spoiler) bool { return way.how == args[0][1:] })
	}
	names, err := filepath.Glob(ts.MkAbs(args[0]))
	if err != nil || len(names) != 1 {
		ts.Fatalf("%s matches %v (%v)", args[0], names, err)
	}
	name, spare := names[0], ts.MkAbs("spare")
	sound := []byte(ts.ReadFile(name))
	requestsCommand(ts, []string{"skip"})
	for _, way := range ways {
		ts.Logf("%s", way.how)
		ts.Check(way.spoil(name, spare, sound))
		before, _ := os.ReadFile(name)
		exitsCommand(ts, append([]string{"9"}, args[1:]...))
		jsonCommand(ts, false, []string{"error.code", way.code})
		if after, _ := os.ReadFile(name); !bytes.Equal(before, after) {
			ts.Fatalf("the record was rewritten")
		}
		ts.Check(errors.Join(os.RemoveAll(name), os.RemoveAll(spare), os.WriteFile(name, sound, 0o600)))
	}
	requestsCommand(ts, nil)
}
