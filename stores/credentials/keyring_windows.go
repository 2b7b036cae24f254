package credentials

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/zalando/go-keyring"
	"golang.org/x/sys/windows"
)

// callKeyring lets one call at a time, among all of this user's processes, reach
// Credential Manager, where overlapping calls can lose a write.
func callKeyring(call func() error) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	mutex, err := windows.CreateMutex(nil, false, windows.StringToUTF16Ptr(`Global\`+service+"-"+user.User.Sid.String()))
	if mutex == 0 {
		return fmt.Errorf("its lock cannot be opened: %w", err)
	}
	defer func() { _ = windows.CloseHandle(mutex) }()
	// A mutex belongs to a thread, and is abandoned if its process is killed.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if event, _ := windows.WaitForSingleObject(mutex, uint32(keyringDeadline.Milliseconds())); event != windows.WAIT_OBJECT_0 && event != windows.WAIT_ABANDONED {
		return errors.New("another process keeps it busy")
	}
	defer func() { _ = windows.ReleaseMutex(mutex) }()
	if err = call(); errors.Is(err, windows.ERROR_NO_SUCH_LOGON_SESSION) {
		return fmt.Errorf("this Windows session has no Credential Manager, as happens over SSH with a key; use a desktop or Remote Desktop session: %w", err)
	}
	return err
}

func setItem(name, secret string) error {
	return setAndReadBack(secret, func() error { return keyring.Set(service, name, secret) }, func() (string, error) { return keyring.Get(service, name) })
}

// setAndReadBack is for the calls of other programs, which do not take our lock.
func setAndReadBack(secret string, set func() error, get func() (string, error)) error {
	for range 3 {
		if err := set(); err != nil {
			return err
		}
		if stored, err := get(); err == nil && stored == secret {
			return nil
		}
	}
	return errors.New("it did not keep what was written")
}
