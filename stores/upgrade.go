package stores

import (
	"fmt"

	"github.com/go-json-experiment/json"
)

// Upgrade turns a record's data into that of the next version.
type Upgrade func(data []byte) ([]byte, error)

// Unchanged is the Upgrade to a version that only adds optional fields.
func Unchanged(data []byte) ([]byte, error) { return data, nil }

// Converting makes an Upgrade from a function on the two stored shapes.
func Converting[Old, New any](convert func(Old) (New, error)) Upgrade {
	return func(data []byte) ([]byte, error) {
		var old Old
		if err := json.Unmarshal(data, &old, json.RejectUnknownMembers(true)); err != nil {
			return nil, err
		}
		converted, err := convert(old)
		if err != nil {
			return nil, err
		}
		return json.Marshal(converted)
	}
}

func (k Kind[T]) upgrade(key string, from int, data []byte) (_ []byte, err error) {
	for version := from; version < k.Version; version++ {
		step := k.Upgrades[version]
		if step == nil {
			// This is a bug in the program, and must not be blamed on the record.
			return nil, fmt.Errorf("%s has no upgrade from version %d", k.Schema, version)
		}
		if data, err = step(data); err != nil {
			return nil, &Error{ErrCorrupt, key, err}
		}
	}
	return data, nil
}
