package postgres

import "testing"

func TestCertificatesAreCheckedUnlessTheServerIsLocal(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for url, want := range map[string]bool{
		"postgres://db.example/d": true, "postgres://127.0.0.1,db.example/d": true, "postgres://localhost/d?host=db.example": true,
		"postgres://127.0.0.1/d": false, "postgres:///d?host=/run/postgresql": false, "postgres://db.example/d?sslmode=disable": false,
	} {
		a, err := parseAddress(url)
		if err != nil {
			t.Fatal(err)
		}
		if checked := a.config.TLSConfig != nil && !a.config.TLSConfig.InsecureSkipVerify; checked != want {
			t.Errorf("%s: checked is %v", url, checked)
		}
	}
}
