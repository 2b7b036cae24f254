package commands

import (
	"bailinghub/core/operator"
)

func doctorCommand() *command {
	return &command{
		name: "doctor", summary: "Check the home, keyring, Hub and logins", example: "bailinghub doctor",
		about: "The report holds no URL, name or id, so it is safe to paste. Connections are numbered as in `connection list`.",
		run:   withHomeOrNone(runDoctor),
	}
}

func runDoctor(s *step, home operator.Home) (result, error) {
	files, err := s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE")
	if err != nil {
		return result{}, err
	}
	dir, _ := s.homeDir()
	checks, err := home.Doctor(s.ctx, operator.Examination{Dir: dir, FileCredentials: files})
	return result{document: map[string]any{"ok": err == nil, "version": version(), "checks": checks}, text: func(out *screen) {
		marks := map[string]string{"ok": "✓", "warning": "!", "failed": "✗"}
		for _, check := range checks {
			writeWrapped(out, marks[check.Status]+" ", check.Name+": "+check.Summary)
			if check.Fix != "" {
				writeWrapped(out, "    ", check.Fix)
			}
		}
	}}, err
}
