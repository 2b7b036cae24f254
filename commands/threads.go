package commands

import (
	"os"
	"runtime"
)

// minThreads is enough that a small machine has work to do while others sync.
const minThreads = 6

// overlapDiskWaits is for a command that makes many calls side by side. Go runs one
// thread for each core and counts one that waits for the disk as busy, so two syncs
// at once would leave two cores idle.
func overlapDiskWaits() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
}
