package commands

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"bailinghub/core/client"
	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

func storeCommand() *command {
	const moveExample = "bailinghub store move --to postgres://bailinghub@db.internal/app"
	return &command{
		name: "store", summary: "Move the store, or change its key", example: moveExample,
		about: "The store is the home, or the PostgreSQL database that BAILINGHUB_STORE names.",
		children: []*command{{
			name: "move", summary: "Move everything, logins included, to a database or another directory", example: moveExample,
			about: "The target must be empty. Afterwards only the target acts. If the move is cut off, repeat it.\n" +
				"A database needs BAILINGHUB_STORE_KEY, and takes its password from PGPASSWORD too.",
			flags: []cli.Flag{
				stringFlag("to", "the `TARGET`: a postgres:// URL or a directory"),
				boolFlag("allow-file-credential-store", "let a directory keep the tokens in private files, as one for another machine must"),
			},
			run: moveStore,
		}, {
			name: "rekey", summary: "Encrypt everything in the database with the first store key",
			about:   "BAILINGHUB_STORE_KEY must list the new key and then the old one. Other commands can run meanwhile.",
			example: "bailinghub store rekey", run: rekeyStore,
		}},
	}
}

func moveStore(s *step) (result, error) {
	target := client.MoveTarget{To: s.expandTilde(s.flags.String("to"))}
	if target.To == "" {
		return result{}, s.usage("missing --to")
	}
	var err error
	if target.Keys, err = s.storeKeys(); err != nil {
		return result{}, err
	}
	if target.AllowFile, err = s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE"); err != nil {
		return result{}, err
	}
	moved, err := s.client.MoveStore(s.ctx, target)
	return shown(moved, func(out *screen, moved *operator.Moved) {
		out.line("Moved to %s, with %s. Tokens are in the %s store.", moved.To, words.Count(moved.Connections, "connection"), moved.Tokens)
		out.line("%s no longer acts, but holds the text until you delete it.", moved.From)
	}), err
}

func rekeyStore(s *step) (result, error) {
	done, err := s.client.RekeyStore(s.ctx)
	return shown(done, func(out *screen, done *client.Rekeyed) {
		out.line("Encrypted %s anew.", words.Count(done.Values, "value"))
	}), err
}

// storeKeys is "" if none is set.
func (e *Env) storeKeys() (string, error) {
	keys, file := e.variable("STORE_KEY"), e.pathVariable("STORE_KEY_FILE")
	if file == "" {
		return keys, nil
	}
	if keys != "" {
		return "", fault.StoreKey.New("both BAILINGHUB_STORE_KEY and BAILINGHUB_STORE_KEY_FILE are set")
	}
	data, err := os.ReadFile(file)
	if err != nil {
		// The error would quote the name, which may be a key in the wrong variable.
		return "", fault.StoreKey.New("BAILINGHUB_STORE_KEY_FILE cannot be read").Detailed("%v", errors.Unwrap(err))
	}
	return text.Decode("BAILINGHUB_STORE_KEY_FILE", string(data))
}
