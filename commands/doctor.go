package commands

import (
	"github.com/urfave/cli/v2"

	"bailinghub/core/client"
)

func doctorCommand() *command {
	return &command{
		name: "doctor", summary: "Check the home, keyring, Hub and logins", example: "bailinghub doctor",
		about: "The report holds no URL, name or id, so it is safe to paste. Connections are numbered as in `connection list`.",
		flags: []cli.Flag{boolFlag("fix", "first make the home's own files private again")},
		run:   runDoctor,
	}
}

func runDoctor(s *step) (result, error) {
	files, err := s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE")
	if err != nil {
		return result{}, err
	}
	checks, err := s.client.Doctor(s.ctx, client.DoctorOptions{FileCredentials: files, MakePrivate: s.flags.Bool("fix")})
	return result{document: map[string]any{"ok": err == nil, "version": version(), "checks": checks}, text: func(out *screen) {
		marks := map[string]string{"ok": "✓", "warning": "!", "failed": "✗"}
		for _, check := range checks {
			writeWrapped(out, marks[check.Status]+" ", check.Name+": "+check.Summary)
			if !check.Fix.IsZero() {
				writeWrapped(out, "    ", advise(check.Fix))
			}
		}
	}}, err
}
