package ledger

import (
	"flag"
	"testing"

	"bailinghub/stores/storetest"
)

var _ = flag.Bool("update", false, "pin the shape of a new version")

func TestStoredShapes(t *testing.T) {
	storetest.Shape(t, callKind)
	storetest.Shape(t, aliasKind)
	storetest.Shape(t, guardKind)
	storetest.Shape(t, guardKeyKind)
}
