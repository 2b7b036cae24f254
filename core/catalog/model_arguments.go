package catalog

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// modelNulls is what a model's call says about its nulls.
type modelNulls struct {
	// strict means that the model had to send null for whatever it left out.
	strict bool
	// meant holds the nulls that it asked for by name.
	meant map[jsontext.Pointer]bool
}

// ArgumentsFromModel is ArgumentsFromJSON for what a model sent. It also takes
// the object as JSON text, and undoes what a provider's format added to the schema.
func ArgumentsFromModel(data []byte) (Arguments, error) {
	data = unquoted(data)
	a, err := ArgumentsFromJSON(data)
	if err != nil {
		if fault.From(err).NextAction.Format == fault.UseDoubleQuotes {
			// That advice is about shells.
			err = fault.From(err).Next(syntaxAdvice)
		}
		return a, err
	}
	if enveloped, ok := a.values[envelopeKey]; ok && len(a.values) == 1 {
		return ArgumentsFromModel(enveloped)
	}
	nulls := &modelNulls{meant: map[jsontext.Pointer]bool{}}
	if bytes.Contains(data, []byte(clearKey)) || bytes.Contains(data, []byte(jsonKey)) {
		var restored any
		if restored, err = nulls.restore(decoded(data), ""); err == nil {
			a, err = ArgumentsFromJSON(encode(restored))
		}
	}
	a.nulls = nulls
	return a, err
}

// unquoted undoes the extra encoding of an object that came as a JSON string.
func unquoted(data jsontext.Value) jsontext.Value {
	var inner string
	if data.Kind() == '"' && json.Unmarshal(data, &inner) == nil && jsontext.Value(inner).Kind() == '{' {
		return jsontext.Value(inner)
	}
	return data
}

// decoded loses nothing of JSON that checkJSON has passed.
func decoded(data []byte) (value any) {
	_ = json.Unmarshal(data, &value)
	return value
}

// restore takes strict mode's keys out of a value.
func (n *modelNulls) restore(value any, at jsontext.Pointer) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = n.restore(value[i], at.AppendToken(strconv.Itoa(i))); err != nil {
				return nil, err
			}
		}
	case object:
		if text, ok := value[jsonKey].(string); ok && len(value) == 1 {
			n.strict = true
			return decoded([]byte(text)), checkJSON(jsonKey, []byte(text))
		}
		names, strict := value[clearKey]
		n.strict = n.strict || strict
		delete(value, clearKey)
		for _, each := range listed(names) {
			name, ok := each.(string)
			if !ok || value[name] != nil {
				return nil, fault.InvalidArguments.New("%s must name only fields that are null", clearKey)
			}
			value[name], n.meant[at.AppendToken(name)] = nil, true
		}
		for name := range value {
			if value[name], err = n.restore(value[name], at.AppendToken(name)); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// anyElement stands for an array's index in the path of an argument.
const anyElement = "-"

// LeftOut lists the paths at which a model's null only says that it gives no
// value: optional arguments that cannot be null, and in strict mode all optional ones.
func (a Arguments) LeftOut(tool Tool) (paths []string) {
	var schema object
	a.withoutNulls(func(path jsontext.Pointer) bool {
		if schema == nil {
			root := decoded(tool.InputSchema)
			modernize(root)
			schema = simplify(root)
		}
		if !slices.Contains(paths, string(path)) && a.nulls.leavesOut(schema, slices.Collect(path.Tokens())) {
			paths = append(paths, string(path))
		}
		return false
	})
	slices.Sort(paths)
	return paths
}

func (n *modelNulls) leavesOut(schema object, path []string) bool {
	if choices := listed(schema["anyOf"]); choices != nil {
		return slices.ContainsFunc(choices, func(choice any) bool { return n.leavesOut(choice.(object), path) })
	}
	properties, _ := schema["properties"].(object)
	inner, declared := properties[path[0]].(object)
	if items, ok := schema["items"].(object); ok && path[0] == anyElement {
		inner, declared = items, len(path) > 1
	}
	switch {
	case !declared:
		return false
	case len(path) > 1:
		return n.leavesOut(inner, path[1:])
	}
	return !slices.Contains(listed(schema["required"]), any(path[0])) && (n.strict || inner["nullable"] != true)
}

// Without drops the nulls at the paths that LeftOut gave. It needs no schema, so
// a repeat can be compared with its call after the schema is gone.
func (a Arguments) Without(paths []string) Arguments {
	if len(paths) == 0 {
		return a
	}
	return a.withoutNulls(func(path jsontext.Pointer) bool { return slices.Contains(paths, string(path)) })
}

func (a Arguments) withoutNulls(drop func(path jsontext.Pointer) bool) Arguments {
	if a.nulls == nil {
		return a
	}
	var walk func(value any, at, path jsontext.Pointer)
	walk = func(value any, at, path jsontext.Pointer) {
		switch value := value.(type) {
		case []any:
			for i, element := range value {
				walk(element, at.AppendToken(strconv.Itoa(i)), path.AppendToken(anyElement))
			}
		case object:
			for name, member := range value {
				if member == nil && !a.nulls.meant[at.AppendToken(name)] && drop(path.AppendToken(name)) {
					delete(value, name)
				}
				walk(member, at.AppendToken(name), path.AppendToken(name))
			}
		}
	}
	a.values = maps.Clone(a.values)
	for name, raw := range a.values {
		if !bytes.Contains(raw, []byte("null")) {
			continue
		}
		holder := object{name: decoded(raw)}
		walk(holder, "", "")
		if value, kept := holder[name]; kept {
			a.values[name] = encode(value)
		} else {
			delete(a.values, name)
		}
	}
	return a
}
