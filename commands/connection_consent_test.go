package commands

import (
	"slices"
	"testing"
)

func TestABackslashInABrowserIsAnEscapeOnlyOutsideWindows(t *testing.T) {
	for _, c := range []struct {
		system, line string
		want         []string
	}{
		{"windows", `C:\Tools\firefox.exe -new-tab %s`, []string{`C:\Tools\firefox.exe`, "-new-tab", "%s"}},
		{"windows", `"C:\Program Files (x86)\Edge\msedge.exe" --user-data-dir=\\server\me`, []string{`C:\Program Files (x86)\Edge\msedge.exe`, `--user-data-dir=\\server\me`}},
		{"windows", `'C:\Program Files\firefox.exe' %s`, []string{`C:\Program Files\firefox.exe`, "%s"}},
		{"linux", `/opt/my\ browser %s`, []string{"/opt/my browser", "%s"}},
	} {
		if got := browserWords(c.line, c.system); !slices.Equal(got, c.want) {
			t.Errorf("%s on %s: got %q", c.line, c.system, got)
		}
	}
}
