package commands

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows work that takes a while, even if none of it has finished.
type progress struct {
	out         io.Writer
	label       string
	mu          sync.Mutex
	done, total int
	delay       *time.Timer
	bar         *progressbar.ProgressBar
}

func (p *progress) set(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = done, total
	switch {
	case done == total:
		if p.bar != nil {
			// The whole line, since the terminal may have echoed ^C after the bar.
			_, _ = io.WriteString(p.out, "\r"+strings.Repeat(" ", lineCells)+"\r")
		}
		p.bar, p.delay = nil, nil
	case p.bar != nil:
		_ = p.bar.Set(done)
	case p.delay == nil:
		p.delay = time.AfterFunc(200*time.Millisecond, p.show)
	}
}

// clear takes the bar off the screen, until the next set.
func (p *progress) clear() { p.set(0, 0) }

func (p *progress) show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done < p.total && p.bar == nil {
		p.bar = progressbar.NewOptions(p.total, progressbar.OptionSetWriter(p.out), progressbar.OptionShowCount(), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription(p.label), progressbar.OptionThrottle(80*time.Millisecond), progressbar.OptionSetPredictTime(false))
		_ = p.bar.Set(p.done)
	}
}
