// Package digests makes the SHA-256 digests that name records and stand in for
// private content. Stored records depend on them.
package digests

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Of is the hex SHA-256 of the parts, joined by NUL.
func Of(parts ...string) string { return sum(sha256.New(), parts) }

// Keyed is like Of, but useless without the key.
func Keyed[T string | []byte](key string, parts ...T) string {
	return sum(hmac.New(sha256.New, []byte(key)), parts)
}

func sum[T string | []byte](h hash.Hash, parts []T) string {
	// Converting a whole string to bytes would copy a long message.
	piece := make([]byte, 256)
	for i, part := range parts {
		if i > 0 {
			h.Write([]byte{0})
		}
		for len(part) > 0 {
			n := copy(piece, part)
			h.Write(piece[:n])
			part = part[n:]
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
