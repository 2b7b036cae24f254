package stores

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// A record is one JSON object: a header, and last the data. The two are encoded
// and decoded apart, so that neither passes through the parser twice.

// header names its own key, so a record copied from elsewhere is damage.
type header struct {
	Schema   string `json:"schema"`
	Version  int    `json:"version"`
	Key      string `json:"key"`
	Revision int64  `json:"revision"`
	Checksum string `json:"checksum"`
}

// No string in a header can hold dataMember, since its quotes would be escaped.
var dataMember, closingBrace = []byte(`,"data":`), []byte("}")

func (k Kind[T]) seal(key string, revision int64, value T) ([]byte, error) {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	start, err := json.Marshal(header{k.Schema, k.Version, key, revision, checksum(data)})
	return slices.Concat(bytes.TrimSuffix(start, closingBrace), dataMember, data, closingBrace), err
}

// open checks a record as far as that can be done without decoding its data.
func (k Kind[T]) open(key string, raw []byte) (h header, data []byte, err error) {
	start, rest, _ := bytes.Cut(raw, dataMember)
	data, whole := bytes.CutSuffix(bytes.TrimSpace(rest), closingBrace)
	unreadable := json.Unmarshal(slices.Concat(start, closingBrace), &h)
	switch {
	case unreadable != nil || !whole || h.Schema != k.Schema || h.Version < 1 || h.Version > k.Version || h.Revision < 1:
		return header{}, nil, k.otherFormat(key, raw)
	case h.Key != key:
		return header{}, nil, Corrupt(key, "belongs somewhere else")
	case h.Checksum != checksum(data):
		return header{}, nil, Corrupt(key, "checksum does not match")
	}
	return h, data, nil
}

// otherFormat tells damage from a newer format, which may have changed all but
// these two fields.
func (k Kind[T]) otherFormat(key string, raw []byte) error {
	var format struct {
		Schema  string `json:"schema"`
		Version int    `json:"version"`
	}
	switch err := json.Unmarshal(raw, &format); {
	case err != nil:
		return &Error{ErrCorrupt, key, err}
	case format.Schema == k.Schema && format.Version > k.Version:
		return &Error{ErrNewer, key, fmt.Errorf("format %d, but this version reads %d", format.Version, k.Version)}
	}
	return Corrupt(key, "not a %s record", k.Schema)
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
