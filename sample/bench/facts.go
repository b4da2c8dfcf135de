//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"dimly/sample"
)

const factJobYAML = `kind: fact
table: fact_sales
event_date: ordered
dimensions: {store_sk: {job: job.yaml, match: store_id}}
`

// factPeerSQL imports the file named by its verb, looks up each row's version, and indexes the natural key.
const factPeerSQL = `CREATE TEMP TABLE staged (order_id INTEGER, store_id TEXT, ordered TEXT, cents INTEGER);
.import --csv --skip 1 --schema temp %s staged
BEGIN;
CREATE TABLE fact_sales AS SELECT f.*, ifnull((SELECT store_sk FROM dim_store d
  WHERE d.store_id = f.store_id AND d.valid_to > f.ordered AND d.valid_from <= f.ordered), 0) AS store_sk FROM staged f;
CREATE INDEX fact_sales_store ON fact_sales (store_id);
COMMIT;`

// writeShuffledFacts writes factCount orders of random stores, with their IDs in random order.
func (b *benchmarkRunner) writeShuffledFacts(path string, factCount int) error {
	random, generator := rand.New(rand.NewPCG(4, 5)), sample.NewStoreGenerator(0)
	return writeCSV(path, []string{"order_id", "store_id", "ordered", "cents"}, func(yield func([]string) bool) {
		for _, order := range random.Perm(factCount) {
			store, day := random.IntN(b.rowCount+b.rowCount/100), []string{"2023-12-31", firstLoadDate, secondLoadDate, thirdLoadDate}[random.IntN(4)]
			if !yield([]string{strconv.Itoa(order + 1), generator.FormatID(store), day, strconv.Itoa(random.IntN(500_000))}) {
				return
			}
		}
	})
}

// runFactSuite compares fact loads with the sqlite3 shell, at three facts per store, and with a tenth of those facts.
func (b *benchmarkRunner) runFactSuite() error {
	files, err := b.prepareSnapshots(b.rowCount)
	if err != nil {
		return err
	}
	stores, work, peerDB := b.joinPath("stores.db"), b.joinPath("work.db"), b.joinPath("peer.db")
	facts, tenth, small := b.joinPath("facts.csv"), b.joinPath("tenth.csv"), b.joinPath("small.csv")
	err = errors.Join(b.writeShuffledFacts(facts, 3*b.rowCount), b.writeShuffledFacts(tenth, 3*b.rowCount/10), b.writeShuffledFacts(small, 1000),
		runCommands(b.buildLoadCommand(stores, files.firstSnapshot, firstLoadDate).withDatabase(stores, ""),
			b.buildLoadCommand(stores, files.nextSnapshot, secondLoadDate)))
	if err != nil {
		return err
	}
	buildLoad := func(file string) command {
		return command{args: []string{b.joinPath("dimly"), "load", b.joinPath("facts.yaml"), file, "--db", work}}.withDatabase(work, stores)
	}
	buildDump := func(db string) command {
		const query = "SELECT order_id, store_id, ordered, cents, store_sk FROM fact_sales ORDER BY 1"
		return command{stdoutPath: db + ".dump", args: []string{"sqlite3", db, query}}
	}
	peer := command{args: []string{"sqlite3", "-bail", peerDB}, stdin: fmt.Sprintf(factPeerSQL, strconv.Quote(facts))}.withDatabase(peerDB, stores)
	b.printRow("facts\tdimly\tmemory\tsqlite3\tratio\tover a tenth\t1,000 facts\ttables")
	for _, shape := range []struct{ name, mapping string }{
		{"with keys", "keys: [{name: order_id, type: integer}]\nfields: {store_id: text, ordered: date, cents: integer}"},
		{"without keys", "fields: {order_id: integer, store_id: text, ordered: date, cents: integer}"},
	} {
		if err := os.WriteFile(b.joinPath("facts.yaml"), []byte(factJobYAML+shape.mapping), 0o600); err != nil {
			return err
		}
		measurements, err := b.measureInterleaved(buildLoad(small), buildLoad(tenth), buildLoad(facts), peer)
		if err == nil {
			err = errors.Join(runCommands(buildDump(work), buildDump(peerDB)), verifyEqualOutput(buildDump(work), buildDump(peerDB)))
		}
		if err != nil {
			return err
		}
		seconds, peerSeconds := measurements[2].elapsedSeconds, measurements[3].elapsedSeconds
		b.printRow("%s\t%.2f s\t%d MB\t%.2f s\t%.2fx\t%.1f\t%.3f s\tsame", shape.name, seconds, measurements[2].peakMB, peerSeconds, peerSeconds/seconds,
			seconds/measurements[1].elapsedSeconds, measurements[0].elapsedSeconds)
	}
	return nil
}
