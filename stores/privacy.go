package stores

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The causes of an ErrUnsafe that changing a mode does not cure.
var (
	ErrLink        = errors.New("it is a symbolic link")
	ErrOtherOwner  = errors.New("it belongs to another user")
	ErrGroupVolume = errors.New("it is shared with a group, as on a volume with Kubernetes' fsGroup")
)

// Audit returns a failure for each file or directory that is not private. It
// leaves out what lies in a directory whose failure explains theirs.
func (f *Files) Audit() []error {
	var found []error
	_ = filepath.WalkDir(f.root, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err != nil:
			err = unlessAbsent(failure(name, err))
		case name == f.root:
			_, err = f.enter(".", false)
		case info.IsDir():
			err = checkDir(name, info)
		default:
			err = checkFile(name, info)
		}
		if err != nil {
			found = append(found, err)
		}
		if (errors.Is(err, ErrOtherOwner) || errors.Is(err, ErrGroupVolume)) && info.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// locate returns the file for key, once every directory above it is known to
// be private.
func (f *Files) locate(key string, create bool) (string, error) {
	if err := CheckKey(key); err != nil {
		return "", err
	}
	dir, err := f.enter(path.Dir(key), create)
	return filepath.Join(dir, path.Base(key)), err
}

// CheckKey refuses a key that not every Backend could hold.
func CheckKey(key string) error {
	if !fs.ValidPath(key) || strings.ContainsAny(key, `\:`) || slices.ContainsFunc(strings.Split(key, "/"), isReserved) {
		return &Error{ErrUnsafe, key, errors.New("not a key")}
	}
	return nil
}

// isReserved reports a name that holds no value: one of ours, or a dotfile such
// as the .DS_Store that file managers leave behind.
func isReserved(name string) bool {
	return strings.HasSuffix(name, tempSuffix) || strings.HasSuffix(name, lockSuffix) || strings.HasPrefix(name, ".")
}

// enter checks each directory in turn, since no-follow guards only the last
// part of a path.
func (f *Files) enter(dir string, create bool) (string, error) {
	name := f.root
	err := enterDir(name, create)
	if errors.Is(err, ErrUnsafe) && adoptEmptyDir(name) {
		err = enterDir(name, create)
	}
	for part := range strings.SplitSeq(dir, "/") {
		if err == nil && part != "." {
			name = filepath.Join(name, part)
			err = enterDir(name, create)
		}
	}
	return name, err
}

func enterDir(name string, create bool) error {
	info, err := os.Lstat(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(name); err != nil {
			return &Error{ErrIO, name, err}
		}
		info, err = os.Lstat(name)
	}
	if err != nil {
		return failure(name, err)
	}
	return checkDir(name, info)
}

func makeDir(name string) error {
	err := os.Mkdir(name, dirMode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(name) != name {
		if err = makeDir(filepath.Dir(name)); err == nil {
			err = os.Mkdir(name, dirMode)
		}
	}
	if err == nil {
		err = os.Chmod(name, dirMode)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// adoptEmptyDir makes a root from plain mkdir private. While it is empty,
// nothing in it can have been read or planted. It reports whether the root is
// worth a second look, which it also is when another process just adopted it.
func adoptEmptyDir(name string) bool {
	info, err := os.Lstat(name)
	if err != nil || !info.IsDir() || !ownedByUser(info) {
		return false
	}
	if entries, err := os.ReadDir(name); err == nil && len(entries) == 0 {
		return os.Chmod(name, dirMode) == nil
	}
	return true
}

func checkFile(name string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return &Error{ErrUnsafe, name, errors.New("a link or special file stands where a regular file belongs")}
	}
	return checkPrivate(name, info, fileMode)
}

func checkDir(name string, info fs.FileInfo) error {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return &Error{ErrUnsafe, name, ErrLink}
	case !info.IsDir():
		return &Error{ErrUnsafe, name, errors.New("a link or file stands where a directory belongs")}
	}
	return checkPrivate(name, info, dirMode)
}
