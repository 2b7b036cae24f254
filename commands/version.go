package commands

import (
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

// releaseVersion is set by the linker in a release build.
var releaseVersion string

// version falls back to what the go command recorded from the checkout.
var version = sync.OnceValue(func() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
})

func versionCommand() *command {
	return &command{
		name: "version", standalone: true, summary: "Print the version", example: "bailinghub version --get version",
		run: func(*step) (result, error) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return result{
				document: map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
				text:     func(out *screen) { out.line("bailinghub %s (%s, %s)", version(), runtime.Version(), platform) },
			}, nil
		},
	}
}
