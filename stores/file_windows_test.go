package stores

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestChangesWaitForAnotherReader(t *testing.T) {
	defer func() { pauseWhileShared = time.Sleep }()
	for name, change := range map[string]func(*Files) error{
		"Write":     func(f *Files) error { return f.Write(t.Context(), "dir/a", []byte("new")) },
		"Remove":    func(f *Files) error { return f.Remove(t.Context(), "dir/a") },
		"RemoveAll": func(f *Files) error { return f.RemoveAll(t.Context(), "dir") },
	} {
		files := NewFiles(filepath.Join(t.TempDir(), "home"))
		if err := files.Write(t.Context(), "dir/a", []byte("old")); err != nil {
			t.Fatal(err)
		}
		reader, err := os.Open(filepath.Join(files.root, "dir", "a"))
		if err != nil {
			t.Fatal(err)
		}
		// The reader is done only once the change has had to wait for it.
		pauseWhileShared = func(time.Duration) { _ = reader.Close() }
		if err := change(files); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if data, _ := files.Read(t.Context(), "dir/a", 100); string(data) == "old" {
			t.Errorf("%s left the old value", name)
		}
		_ = reader.Close()
	}
}
