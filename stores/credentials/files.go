package credentials

import (
	"context"
	"errors"
	"runtime"

	"bailinghub/stores"
)

// FilesAllowed is false on Windows, where no file mode keeps a secret private.
const FilesAllowed = runtime.GOOS != "windows"

// Files is the Store for machines without a keyring: plain text, as private
// as its Backend.
type Files struct{ Backend stores.Backend }

// Dir is where Files keeps secrets in its Backend.
const Dir = "credentials"

func fileKey(key string) string { return Dir + "/" + key }

// Load implements Store.
func (f Files) Load(ctx context.Context, key string) ([]byte, error) {
	secret, err := f.Backend.Read(ctx, fileKey(key), MaxBytes)
	if err == nil && len(secret) == 0 {
		return nil, &stores.Error{Kind: stores.ErrAbsent, Where: fileKey(key)}
	}
	return secret, err
}

// Save implements Store.
func (f Files) Save(ctx context.Context, key string, secret []byte) error {
	if err := checkSize(key, secret); err != nil {
		return err
	}
	return f.Backend.Write(ctx, fileKey(key), secret)
}

// Delete implements Store. It empties the file first, since a power cut can
// undo a removal but not a write.
func (f Files) Delete(ctx context.Context, key string) error {
	if start, _ := f.Backend.Peek(ctx, fileKey(key), 1); len(start) > 0 {
		if err := f.Backend.Write(ctx, fileKey(key), nil); err != nil {
			return err
		}
	}
	return f.Backend.Remove(ctx, fileKey(key))
}

// Check implements Store by writing the very file that Save would. It also
// keeps the room for replacing a secret.
func (f Files) Check(ctx context.Context, key string) error {
	secret, err := f.Load(ctx, key)
	switch {
	case err == nil:
		err = f.Save(ctx, key, secret)
		if disk, ok := f.Backend.(stores.Reserver); ok && err == nil {
			err = disk.Reserve(ctx, fileKey(key), MaxBytes)
		}
	case errors.Is(err, stores.ErrAbsent):
		return errors.Join(f.Save(ctx, key, make([]byte, MaxBytes)), f.Delete(ctx, key))
	}
	return err
}
