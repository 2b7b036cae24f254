package conversation

import (
	"flag"
	"testing"

	"bailinghub/stores/storetest"
)

var _ = flag.Bool("update", false, "describe the stored shapes of new versions")

func TestStoredShapes(t *testing.T) {
	storetest.Shape(t, scopeKind)
	storetest.Shape(t, headKind)
	storetest.Shape(t, entryKind)
	storetest.Shape(t, markKind)
	storetest.Shape(t, callPageKind)
	storetest.Shape(t, formatKind)
	storetest.Shape(t, writeOffKind)
	storetest.Shape(t, segmentKind)
	storetest.Shape(t, inputKind)
	storetest.Shape(t, completionsKind)
	storetest.Shape(t, windowKind)
}
