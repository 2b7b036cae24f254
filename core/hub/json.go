package hub

import (
	"bytes"

	"github.com/go-json-experiment/json"
)

// EncodeJSON is json.Marshal for what may be large. Given about the right size
// it writes the value once, where Marshal grows a buffer and then copies it.
func EncodeJSON(value any, size int, options ...json.Options) ([]byte, error) {
	// The encoder wants a quarter to spare, and memory that stays unwritten costs nothing.
	encoded := bytes.NewBuffer(make([]byte, 0, size+size/4+1024))
	err := json.MarshalWrite(encoded, value, options...)
	return encoded.Bytes(), err
}
