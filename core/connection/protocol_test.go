package connection

import (
	"testing"

	"bailinghub/stores"
)

func TestAProtocolMarkFollowsItsOrigin(t *testing.T) {
	const origin = "https://hub.example"
	marks := protocolMarks{stores.NewFiles(t.TempDir())}
	for _, lacksHTTP2 := range []bool{true, false, true} {
		marks.Note(t.Context(), origin, lacksHTTP2)
		if marks.LacksHTTP2(t.Context(), origin) != lacksHTTP2 || marks.LacksHTTP2(t.Context(), origin+":8443") {
			t.Fatalf("after noting %t", lacksHTTP2)
		}
	}
	if err := marks.store.Write(t.Context(), noHTTP2Key(origin), []byte("damaged")); err != nil || marks.LacksHTTP2(t.Context(), origin) {
		t.Fatalf("a damaged mark counts: %v", err)
	}
	if marks.Note(t.Context(), origin, true); !marks.LacksHTTP2(t.Context(), origin) {
		t.Error("a damaged mark was not replaced")
	}
}
