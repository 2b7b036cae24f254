package campaign

// A process's store, with the faults that strike there.

import (
	"context"
	"syscall"
	"time"

	"bailinghub/stores"
	"bailinghub/testscripts/disk"
)

func (p *process) operate(verb, key string, operation func() error) error {
	h, label := p.harness, labelOf(verb, key)
	p.yield(label)
	h.operating.Lock()
	defer h.operating.Unlock()
	r, cause := p.run, syscall.EIO
	switch m := p.reach(label); {
	case m == diskFull && p.reserved[key] > 0:
		r.full = true
		return operation()
	case m == diskFull || m == "" && r.full && verb == "write" && p.reserved[key] == 0:
		r.full, cause = true, syscall.ENOSPC
	case (verb == "read" || verb == "list") && disk.Within(key, h.unreadable):
		cause = syscall.EACCES
	case m == "" || m == interrupt:
		return operation()
	case m == failAfter:
		_ = operation()
	case m == dieAfter || m == powerCutAfter:
		_ = operation()
		p.succumb(m)
	}
	r.storeFailed = true
	return &stores.Error{Kind: stores.ErrIO, Where: key, Cause: cause}
}

func blocks(data []byte) int { return (len(data) + 4095) / 4096 }

func (h *harness) blocksUsed() (n int) {
	for _, data := range disk.Values(h.store) {
		n += blocks(data)
	}
	return n
}

// withinBudget makes a change if a nearly full disk has room. A new value needs
// its blocks while the old one still has its own.
func (p *process) withinBudget(key string, needed int, change func() error) error {
	r := p.run
	r.fault.freeBlocks += p.reserved[key]
	delete(p.reserved, key)
	if r.fault.mishap != nearlyFull {
		return change()
	}
	if needed > r.fault.freeBlocks {
		r.storeFailed = true
		return &stores.Error{Kind: stores.ErrIO, Where: key, Cause: syscall.ENOSPC}
	}
	before := p.harness.blocksUsed()
	err := change()
	r.fault.freeBlocks -= p.harness.blocksUsed() - before
	return err
}

func (p *process) Read(ctx context.Context, key string, limit int) (data []byte, err error) {
	err = p.operate("read", key, func() error { data, err = p.harness.store.Read(ctx, key, limit); return err })
	return data, err
}

func (p *process) Peek(ctx context.Context, key string, n int) (data []byte, err error) {
	err = p.operate("read", key, func() error { data, err = p.harness.store.Peek(ctx, key, n); return err })
	return data, err
}

func (p *process) List(ctx context.Context, dir string) (names []string, err error) {
	err = p.operate("list", dir, func() error { names, err = p.harness.store.List(ctx, dir); return err })
	return names, err
}

func (p *process) Write(ctx context.Context, key string, data []byte) error {
	p.harness.checkStored(key, data)
	return p.operate("write", key, func() error {
		return p.withinBudget(key, blocks(data), func() error { return p.harness.store.Write(ctx, key, data) })
	})
}

func (p *process) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, p.harness.store, key, old); err != nil {
		return err
	}
	return p.Write(ctx, key, data)
}

// Reserve implements stores.Reserver.
func (p *process) Reserve(_ context.Context, key string, size int) error {
	needed := blocks(make([]byte, size))
	return p.operate("write", key, func() error {
		return p.withinBudget(key, needed, func() error {
			p.reserved[key] = needed
			p.run.fault.freeBlocks -= needed
			return nil
		})
	})
}

func (p *process) Remove(ctx context.Context, key string) error {
	return p.operate("remove", key, func() error {
		return p.withinBudget(key, 0, func() error { return p.harness.store.Remove(ctx, key) })
	})
}

func (p *process) RemoveAll(ctx context.Context, dir string) error {
	return p.operate("remove", dir, func() error {
		return p.withinBudget(dir, 0, func() error { return p.harness.store.RemoveAll(ctx, dir) })
	})
}

func (p *process) Lock(ctx context.Context, name string, wait time.Duration) (context.Context, func(), error) {
	if err := p.operate("lock", name, func() error { return nil }); err != nil {
		return nil, nil, err
	}
	held, unlock, err := p.harness.store.Lock(ctx, name, wait)
	if err != nil {
		return nil, nil, err
	}
	p.harness.operating.Lock()
	defer p.harness.operating.Unlock()
	if p.unlocks = append(p.unlocks, unlock); p.dead {
		unlock()
	}
	return held, unlock, nil
}
