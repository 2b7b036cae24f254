package job

import (
	"flag"
	"testing"

	"bailinghub/stores/storetest"
)

var _ = flag.Bool("update", false, "describe the stored shapes of new versions")

func TestStoredShapes(t *testing.T) {
	storetest.Shape(t, records)
}
