package digests

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"
)

func TestADigestCoversEveryByteOfItsParts(t *testing.T) {
	for size := range 1100 {
		long := strings.Repeat("单x", size)[:size]
		if want := sha256.Sum256([]byte("a\x00" + long + "\x00")); Of("a", long, "") != hex.EncodeToString(want[:]) {
			t.Fatalf("a part of %d bytes", size)
		}
	}
}
