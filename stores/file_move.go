package stores

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// Address implements Movable.
func (f *Files) Address() string { return f.root }

// Keys implements Movable.
func (f *Files) Keys(context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for name, err := range f.files() {
			if (err != nil || !isReserved(path.Base(name))) && !yield(name, err) {
				return
			}
		}
	}
}

// files yields every file below the root that is not in a reserved directory.
func (f *Files) files() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		_ = fs.WalkDir(os.DirFS(f.root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err == nil && entry.IsDir():
				if name != "." && isReserved(entry.Name()) {
					return fs.SkipDir
				}
			case !yield(name, failure(filepath.Join(f.root, name), err)):
				return fs.SkipAll
			}
			return nil
		})
	}
}

// AwaitIdle implements Movable.
func (f *Files) AwaitIdle(ctx context.Context, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for name, err := range f.files() {
		if err != nil {
			return err
		}
		if key, isLock := strings.CutSuffix(name, lockSuffix); isLock && key != MoveKey {
			_, unlock, err := f.lock(ctx, key, wait)
			if err != nil {
				return err
			}
			unlock()
		}
	}
	return nil
}

// Lock implements Backend. It looks for a move after it has the lock, so that a
// mover either finds the lock or is found.
func (f *Files) Lock(ctx context.Context, key string, wait time.Duration) (context.Context, func(), error) {
	held, unlock, err := f.lock(ctx, key, wait)
	if err != nil || key == MoveKey {
		return held, unlock, err
	}
	if _, err := os.Lstat(filepath.Join(f.root, MoveKey)); err == nil {
		unlock()
		return nil, nil, &Error{ErrMoved, f.root, nil}
	}
	return held, unlock, nil
}
