package postgres

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode"

	"bailinghub/stores"
)

const (
	keyBytes   = 32
	keyIDBytes = 8
	// sealOverhead is GCM's nonce and tag.
	sealOverhead = 12 + 16
)

// storeKey encrypts the values of one store.
type storeKey struct{ secret, id []byte }

// parseKeys reads keys in base64 between commas or spaces. The first encrypts, and all decrypt.
func parseKeys(text, store string) ([]storeKey, error) {
	var keys []storeKey
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		given, err := base64.StdEncoding.DecodeString(field)
		if err != nil || len(given) != keyBytes {
			return nil, errors.New("a store key must be 32 bytes in base64")
		}
		secret := derive(given, "store", []byte(store))
		keys = append(keys, storeKey{secret, derive(secret, "id", nil)[:keyIDBytes]})
	}
	if keys == nil {
		return nil, errors.New("no store key was given")
	}
	return keys, nil
}

func derive(secret []byte, purpose string, input []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(input)
	return mac.Sum(nil)
}

// aead has a key of its own for each record. That binds a value to its place, and
// keeps random nonces far from their limit.
func (k storeKey) aead(key string) cipher.AEAD {
	block, _ := aes.NewCipher(derive(k.secret, "value", []byte(key))) // fails only for a wrong length
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// stamp names the store key, and lets the server compare values that it cannot read.
func (k storeKey) stamp(key string, data []byte) []byte {
	return slices.Concat(k.id, derive(derive(k.secret, "stamp", []byte(key)), "data", data)[:16])
}

func (k storeKey) seal(key string, data []byte) (stamp, sealed []byte) {
	stamp = k.stamp(key, data)
	return stamp, k.aead(key).Seal(nil, nil, data, stamp)
}

func open(keys []storeKey, key string, stamp, sealed []byte) ([]byte, error) {
	i := slices.IndexFunc(keys, func(k storeKey) bool { return bytes.HasPrefix(stamp, k.id) })
	if i < 0 {
		return nil, &stores.Error{Kind: stores.ErrKey, Where: key, Cause: errors.New("it was encrypted with another store key")}
	}
	data, err := keys[i].aead(key).Open([]byte{}, nil, sealed, stamp)
	if err != nil {
		return nil, stores.Corrupt(key, "altered, or copied from elsewhere")
	}
	return data, nil
}
