package operator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bailinghub/core/connection"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

func TestDoctorTellsRootToRunAsTheHomesOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	dir := filepath.Join(t.TempDir(), "home")
	files := stores.NewFiles(dir)
	for _, err := range []error{files.Write(t.Context(), "a", nil), os.Chown(filepath.Join(dir, "a"), 12345, -1), os.Chown(dir, 12345, -1)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	checks := Home{Connections: connection.NewManager(files, &hub.Transport{}, nil)}.checkHome(t.Context(), Examination{Dir: dir})
	if len(checks) != 1 || !strings.Contains(checks[0].Summary, "uid 12345") || !strings.Contains(checks[0].Fix.String(), "sudo -u") {
		t.Errorf("got %v", checks)
	}
}
