package stores

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// ErrNoStore means that a directory does not hold the record that would show it to be a store.
var ErrNoStore = errors.New("it holds no records")

// MakePrivate puts right the modes of the root, and of all that lies under its
// entries with the given names. It returns the paths that it changed.
//
// The root must hold a record under the key proof, so that a mistyped path harms
// nothing. Links, and what belongs to another user, are left for Audit to report.
func (f *Files) MakePrivate(proof string, names []string) (changed []string, err error) {
	if info, err := os.Lstat(f.root); err != nil || !info.IsDir() || !ownedByUser(info) {
		return nil, nil
	}
	// Nothing that is reached through a Root lies outside it.
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return nil, failure(f.root, err)
	}
	defer root.Close()
	if !holdsRecord(root, proof) {
		return nil, ErrNoStore
	}
	// A directory comes before its entries, so nobody else can swap those meanwhile.
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = root.Lstat(name)
		}
		if err != nil {
			return unlessAbsent(failure(name, err))
		}
		top, _, _ := strings.Cut(name, "/")
		ours := ownedByUser(info) && (name == "." || slices.Contains(names, strings.TrimSuffix(strings.TrimSuffix(top, tempSuffix), lockSuffix)))
		if !ours && entry.IsDir() {
			return fs.SkipDir
		}
		if mode, wrong := privateMode(name, info); ours && wrong {
			if err := root.Chmod(name, mode); err != nil {
				return unlessAbsent(failure(name, err))
			}
			changed = append(changed, name)
		}
		return nil
	})
	return changed, err
}

// privateMode reports whether a file or directory lacks a mode that it can safely be given.
func privateMode(name string, info fs.FileInfo) (mode fs.FileMode, wrong bool) {
	if info.IsDir() {
		return dirMode, checkDir(name, info) != nil
	}
	// A second hard link may be a file outside the root.
	return fileMode, info.Mode().IsRegular() && !hasOtherLinks(info) && checkFile(name, info) != nil
}

func holdsRecord(root *os.Root, key string) bool {
	const opening = `{"schema":"bailinghub.`
	if info, err := root.Lstat(key); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := root.Open(key)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(opening))))
	return bytes.Equal(start, []byte(opening))
}
