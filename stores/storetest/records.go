package storetest

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"

	"bailinghub/stores"
)

var note = stores.Kind[string]{Schema: "storetest.note", Version: 2, Limit: 256 << 10}

func save(t *testing.T, b stores.Backend, expected int64, value string) error {
	return stores.Locked(t.Context(), b, "writer", func(ctx context.Context) error { return note.Save(ctx, b, "a", expected, value) })
}

func wantNote(t *testing.T, b stores.Backend, want string, wantRevision int64) {
	t.Helper()
	if got, revision, err := note.Load(t.Context(), b, "a"); err != nil || got != want || revision != wantRevision {
		t.Fatalf("got %.80q at revision %d (%v), want %.80q at %d", got, revision, err, want, wantRevision)
	}
}

func oneSaveWins(t *testing.T, b stores.Backend) {
	wantNote(t, b, "", 0)
	wantKind(t, save(t, b, 1, "too early"), stores.ErrStale)
	for expected := range int64(2) {
		results := make([]error, 8)
		var racers sync.WaitGroup
		for i := range results {
			racers.Go(func() { results[i] = save(t, b, expected, strconv.Itoa(i)) })
		}
		racers.Wait()
		winners := 0
		for i, err := range results {
			if err != nil {
				wantKind(t, err, stores.ErrStale)
				continue
			}
			winners++
			wantNote(t, b, strconv.Itoa(i), expected+1)
		}
		if winners != 1 {
			t.Fatalf("%d saves won revision %d", winners, expected+1)
		}
	}
}

func badRecordsStay(t *testing.T, b stores.Backend) {
	must(t, save(t, b, 0, "sound"))
	sound, err := b.Read(t.Context(), "a", anyLength)
	must(t, err)
	edited := func(from, to string) []byte { return bytes.Replace(sound, []byte(from), []byte(to), 1) }
	for _, bad := range []struct {
		name string
		data []byte
		want error
	}{
		{"empty", nil, stores.ErrCorrupt},
		{"null", []byte("null"), stores.ErrCorrupt},
		{"cut short", sound[:len(sound)-1], stores.ErrCorrupt},
		{"trailing junk", append(bytes.Clone(sound), "{}"...), stores.ErrCorrupt},
		{"bad UTF-8", edited("sound", "s\xffund"), stores.ErrCorrupt},
		{"changed content", edited("sound", "round"), stores.ErrCorrupt},
		{"revision 0", edited(`"revision":1`, `"revision":0`), stores.ErrCorrupt},
		{"two revisions", edited(`"revision":1`, `"revision":1,"revision":1`), stores.ErrCorrupt},
		{"another key's", edited(`"key":"a"`, `"key":"b"`), stores.ErrCorrupt},
		{"another schema", edited(note.Schema, "other"), stores.ErrCorrupt},
		{"no version", edited(`"version":2`, `"version":0`), stores.ErrCorrupt},
		{"too long", append(bytes.Clone(sound), bytes.Repeat([]byte(" "), note.Limit)...), stores.ErrCorrupt},
		{"newer", edited(`"version":2`, `"version":3`), stores.ErrNewer},
		{"newer, in another shape", []byte(`{"revision":"r7","data":[],"more":1,"schema":"storetest.note","version":3}`), stores.ErrNewer},
	} {
		t.Run(bad.name, func(t *testing.T) {
			write(t, b, "a", bad.data)
			_, _, err := note.Load(t.Context(), b, "a")
			wantKind(t, err, bad.want)
			wantKind(t, save(t, b, 0, "created"), bad.want)
			wantKind(t, save(t, b, 1, "replaced"), bad.want)
			wantKind(t, stores.Locked(t.Context(), b, "writer", func(ctx context.Context) error { return note.Put(ctx, b, "a", "put") }), bad.want)
			wantValue(t, b, "a", bad.data)
		})
	}
}

func sizeLimitIsExact(t *testing.T, b stores.Backend) {
	must(t, save(t, b, 0, ""))
	envelope, err := b.Read(t.Context(), "a", anyLength)
	must(t, err)
	full := strings.Repeat("x", note.Limit-len(envelope))
	must(t, save(t, b, 1, full))
	wantKind(t, save(t, b, 2, full+"x"), stores.ErrTooLarge)
	wantNote(t, b, full, 2)
}
