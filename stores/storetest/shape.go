package storetest

import (
	"cmp"
	"encoding"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"bailinghub/stores"
)

// Shape fails if what a kind stores has changed while its version has not. It
// compares with testdata/shapes/SCHEMA.vN.txt. If the test's package declares
// an -update flag, that creates a missing file. Nothing rewrites one.
func Shape[T any](t testing.TB, kind stores.Kind[T]) {
	t.Helper()
	for version := 1; version < kind.Version; version++ {
		if kind.Upgrades[version] == nil {
			t.Errorf("%s has no upgrade from version %d", kind.Schema, version)
		}
	}
	var s shape
	s.describe("data", reflect.TypeFor[T](), "")
	for _, wire := range s.wireTypes {
		t.Errorf("%s stores %s, so a change to the protocol would change the records; give it a type of its own", kind.Schema, wire)
	}
	slices.Sort(s.lines)
	got := strings.Join(s.lines, "\n") + "\n"

	file := filepath.Join("testdata", "shapes", fmt.Sprintf("%s.v%d.txt", kind.Schema, kind.Version))
	pinned, err := os.ReadFile(file)
	switch update := flag.Lookup("update"); {
	case errors.Is(err, fs.ErrNotExist) && update != nil && update.Value.String() == "true":
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, []byte(got), 0o600)); err != nil {
			t.Error(err)
		}
	case err != nil:
		t.Errorf("%v; for a new version, run this test with -update", err)
	case strings.ReplaceAll(string(pinned), "\r\n", "\n") != got:
		t.Errorf("%s no longer stores what %s says. Raise its version and add an upgrade. Only if version %d was never released, "+
			"delete that file and run this test with -update. It now stores:\n%s", kind.Schema, file, kind.Version, got)
	}
}

// shape has one line for each place in the JSON. Go's names are left out, so
// that renaming a type or a field changes nothing.
type shape struct {
	lines, wireTypes []string
	within           []reflect.Type
}

func (s *shape) describe(path string, t reflect.Type, options string) {
	for t.Kind() == reflect.Pointer {
		t, options = t.Elem(), "nullable "+options
	}
	is := t.Kind().String()
	switch {
	case encodesItself(t):
		is = t.Name()
	case slices.Contains(s.within, t):
		is = "recursive"
	case t.Kind() == reflect.Struct:
		s.describeFields(path, t)
	case t.Kind() == reflect.Map:
		s.describe(path+"{"+t.Key().Kind().String()+"}", t.Elem(), "")
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		s.describe(path+"[]", t.Elem(), "")
	}
	s.lines = append(s.lines, strings.TrimSpace(path+" "+is+" "+options))
}

func (s *shape) describeFields(path string, t reflect.Type) {
	if strings.HasSuffix(t.PkgPath(), "/core/hub") {
		s.wireTypes = append(s.wireTypes, t.String())
	}
	s.within = append(s.within, t)
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case name == "-", !field.IsExported() && !field.Anonymous:
		case inner.Kind() == reflect.Struct && (field.Anonymous && name == "" || options == "embed"):
			s.describeFields(path, inner)
		default:
			s.describe(path+"."+cmp.Or(name, field.Name), field.Type, options)
		}
	}
	s.within = s.within[:len(s.within)-1]
}

func encodesItself(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](), reflect.TypeFor[encoding.TextMarshaler](),
	}, reflect.PointerTo(t).Implements)
}
