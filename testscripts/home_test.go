package testscripts

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	topicCommands["unread"] = plain(3, unreadCommand)
	topicCommands["like-fsgroup"] = plain(1, likeFSGroupCommand)
}

// unreadCommand is "unread stdout|stderr CODE CMD". That stream is a pipe whose
// reader has gone, and the other one is kept.
func unreadCommand(ts *testscript.TestScript, args []string) {
	reader, writer, err := os.Pipe()
	ts.Check(err)
	defer writer.Close()
	ts.Check(reader.Close())
	p := prepare(ts, args[2:])
	if args[0] == "stdout" {
		p.cmd.Stdout = writer
	} else {
		p.cmd.Stderr = writer
	}
	_ = p.cmd.Run()
	_, _ = p.stdout.WriteTo(ts.Stdout())
	_, _ = p.stderr.WriteTo(ts.Stderr())
	if strconv.Itoa(p.cmd.ProcessState.ExitCode()) != args[1] {
		ts.Fatalf("%s, want exit %s", p.cmd.ProcessState, args[1])
	}
}

// likeFSGroupCommand is "like-fsgroup DIR". It changes modes as Kubernetes does
// when it mounts a volume for a pod with an fsGroup.
func likeFSGroupCommand(ts *testscript.TestScript, args []string) {
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(name, fs.ModeSetgid|0o770)
		}
		return os.Chmod(name, 0o660)
	}))
}
