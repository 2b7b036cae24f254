package operator

import (
	"fmt"
	"strings"
	"testing"

	"bailinghub/stores"
)

func TestDoctorListsEachFileOnceAndCountsTheRest(t *testing.T) {
	var checks []Check
	for _, name := range []string{"home", "conversations"} {
		for i := range 25 {
			checks = append(checks, Examination{}.storageFailure(name, stores.Corrupt(fmt.Sprint("file-", i), "empty")))
		}
	}
	kept := once(append(checks, finding("keyring", "it answers", nil)))
	if len(kept) != maxAlike+1 || !strings.HasSuffix(kept[maxAlike-1].Summary, "(and 15 more files)") || kept[maxAlike].Name != "keyring" {
		t.Errorf("got %v", kept)
	}
}
