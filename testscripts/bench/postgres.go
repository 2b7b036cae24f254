//go:build unix

package main

import (
	"fmt"
	"os"

	"bailinghub/stores/postgres/pgtest"
)

func measurePostgres(b *bench) {
	if pgtest.Server() == "" {
		fmt.Fprintln(os.Stderr, "bench: postgres needs .ci/with-postgres")
		return
	}
	// The full store has a table of its own, so that its rows do not slow the other.
	must(pgtest.SQL("CREATE SCHEMA IF NOT EXISTS full_store"))
	hub, fresh, full := b.startHub(), pgtest.NewURL(), pgtest.NewURL()
	inDatabase := func(setting, url string) *host {
		return b.logIn(hub, setting, 1, variables{"BAILINGHUB_STORE": url, "BAILINGHUB_STORE_KEY": pgtest.Key}).afterFirstTurn()
	}
	ids := b.size(1_000_000)
	hosts := []*host{b.newHost(hub, "files", 1), inDatabase("PostgreSQL", fresh), inDatabase("full", full+"&search_path=full_store")}
	// A finished call leaves one record. No step reads these, so they are empty, and spread evenly over the index.
	must(pgtest.SQL(`INSERT INTO full_store.bailinghub_records
		SELECT $2, 'ledger/' || lpad(to_hex(n * 4294967295 / $1::int8), 8, '0') || repeat('0', 24), '', '' FROM generate_series(1, $1::int8) n`,
		fmt.Sprint(ids), pgtest.Name(full)))
	cold := hosts[1].named("cold").afterFirstTurn()
	work := []func(){cold.turn}
	for _, h := range hosts {
		h.served = h.startServe()
		work = append(work, h.turn)
	}
	b.interleave(b.runs*2, work...)
	for _, s := range b.in("PostgreSQL") {
		b.addRatio(fmt.Sprintf("Loopback, `%s` through `serve` on PostgreSQL", s.step), median(s), "files", median(b.of(s.step, "files")), 2)
	}
	b.addWorst("PostgreSQL with "+showCount(ids)+" ids", "full", "PostgreSQL", median, flat)
	b.addTime("Loopback, cold `invoke` on PostgreSQL", b.of("invoke", "cold"))
}
