package operator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/stores"
)

func (e Examination) storageFailure(name string, err error) Check {
	check := finding(name, "", err)
	failure := fault.From(err)
	if fault.Is(err, fault.StorageUnsafe, fault.StorageCorrupt, fault.StorageNewer, fault.StorageError) {
		check.Summary = cmp.Or(failure.Detail, failure.Message)
	}
	check.Summary = e.anonymous(check.Summary)
	switch failure.Code {
	case fault.StorageUnsafe:
		check.Fix = fault.Advise(e.privacyFix(err))
	case fault.StorageCorrupt:
		check.Fix = fault.Advise(fault.RestoreOrFindWriteOff)
		if name != "conversations" {
			check.Fix = fault.Advise("Restore the file from a backup, or revoke the login in the business system and log in again.")
		}
	case fault.StoreUnavailable:
		// The cause names the server.
		check.Fix = fault.Advise(fault.AskForTheCause)
	case fault.StorageError:
		check.Fix = fault.Advise("Free some space, and check that the home is writable.")
		if errors.Is(err, fs.ErrPermission) {
			check.Fix = fault.Advise(runAsOwner)
		}
	}
	return check
}

const runAsOwner = "Run bailinghub as the user who owns the home, for example with `sudo -u USER`. Leave its owner and modes alone, or that user is locked out."

func (e Examination) privacyFix(err error) string {
	unsafe, _ := errors.AsType[*stores.Error](err)
	isHome := unsafe != nil && unsafe.Where == e.Dir
	switch {
	case errors.Is(err, stores.ErrLink) && isHome:
		return "Set BAILINGHUB_HOME to the directory that the link points to."
	case errors.Is(err, stores.ErrLink):
		return "Move the directory that the link points to into the link's place."
	case errors.Is(err, stores.ErrOtherOwner) && isHome:
		return runAsOwner
	case errors.Is(err, stores.ErrOtherOwner):
		return "Give it to the user who owns the home, with `chown -R`."
	case errors.Is(err, stores.ErrGroupVolume):
		return fault.KeepVolumePrivate
	case e.MakePrivate:
		return "If it is not bailinghub's, move it out of the home. Otherwise make it a real file of this user with mode 0600 and no other hard link, or a directory with 0700."
	}
	return fault.MakeHomePrivate
}

// anonymous shortens paths to what is needed to find the file. It drops the JSON
// parser's message, which can quote the record.
func (e Examination) anonymous(summary string) string {
	if e.Dir != "" {
		summary = strings.NewReplacer(e.Dir+string(filepath.Separator), "", e.Dir, "the home").Replace(summary)
	}
	summary = regexp.MustCompile(`(?s): json(text)?: .*`).ReplaceAllString(summary, ": not valid JSON")
	return regexp.MustCompile(`(conn_[0-9a-f]{6}|conversations[/\\][0-9a-f]{12})[0-9a-f]+`).ReplaceAllString(summary, "$1*")
}

func (h Home) checkHome(ctx context.Context, exam Examination) (checks []Check) {
	store := h.Connections.Store
	healthy, ifAbsent := "private and writable", "If you have logged in before, check BAILINGHUB_HOME and the user that runs this."
	if _, ok := store.(stores.Database); ok {
		healthy, ifAbsent = "in a database, encrypted and writable", fault.CheckStoreAddress
	}
	if located, ok := store.(stores.Movable); ok {
		switch exists, err := located.Exists(ctx); {
		case err != nil:
			return []Check{exam.storageFailure("home", err)}
		case !exists:
			// Making it would hide a wrong path from the commands that look for one.
			return []Check{{Name: "home", Status: "warning", Summary: "it does not exist yet", Fix: fault.Advise(ifAbsent)}}
		}
	}
	if files, ok := store.(*stores.Files); ok {
		for _, err := range files.Audit() {
			checks = append(checks, exam.storageFailure("home", err))
		}
	}
	if checks != nil {
		return checks
	}
	err := stores.Locked(ctx, store, "probe", func(ctx context.Context) error {
		return errors.Join(store.Write(ctx, "probe", []byte("{}")), store.Remove(ctx, "probe"))
	})
	if err != nil {
		return []Check{exam.storageFailure("home", err)}
	}
	return []Check{finding("home", healthy, nil)}
}
