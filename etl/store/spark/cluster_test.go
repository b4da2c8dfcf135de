//go:build unix

package spark_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dimly/etl"
)

var (
	rowCount   = flag.Int("rows", 10_000_000, "in the dimension of TestClusterPerformanceAndRecovery")
	roundCount = flag.Int("rounds", 5, "of timed runs in TestClusterPerformanceAndRecovery")
)

const storesJob = `keys: [store_id], fields: {name: insert, business_type: insert, bank: insert, address: insert, city: insert,
	state: insert, postal_code: insert, annual_sales: {action: update, type: integer}, employees: {action: update, type: integer},
	year_opened: {action: punch-through, type: integer}, phone: punch-through}`

// storesQuery makes a row for each id. Of the changed rows, 70% move, 10% have new sales, 10% a new phone, and 10% are new.
const storesQuery = `SELECT concat('S', id) AS store_id, concat('Store ', hex(xxhash64(id, 1))) AS name, concat('type ', id %% 7) AS business_type,
	concat('bank ', id %% 31) AS bank, concat(pmod(hash(id, change < 7), 9999), ' Street ', id %% 5000) AS address, concat('city ', id %% 2003) AS city,
	concat('state ', id %% 50) AS state, string(10000 + id %% 89999) AS postal_code, pmod(xxhash64(id, change = 7), 9000000) AS annual_sales,
	id %% 100 AS employees, 1950 + id %% 70 AS year_opened, string(pmod(xxhash64(id, change = 8), 10000000000)) AS phone FROM (%s)`

// baselineQuery is the same load as one statement, with no journal, check or guard.
const baselineQuery = `WITH joined AS (
  SELECT /*+ BROADCAST(s) */ d.*, s.phone AS new_phone, s.year_opened AS new_year, s.annual_sales AS new_sales, s.employees AS new_employees,
    s.store_id IS NOT NULL AS hit, hit AND d.valid_to = TIMESTAMP '9999-12-31 00:00:00Z' AS open,
    open AND NOT (d.name <=> s.name AND d.business_type <=> s.business_type AND d.bank <=> s.bank AND d.address <=> s.address
      AND d.city <=> s.city AND d.state <=> s.state AND d.postal_code <=> s.postal_code) AS differs
  FROM DIM_hand d LEFT JOIN DIM_changes s ON d.store_id = s.store_id
)
SELECT sk, version, valid_from, IF(differs, TIMESTAMP '2024-01-02 00:00:00Z', valid_to) AS valid_to, store_id, name, business_type, bank, address, city,
  state, postal_code, IF(open AND NOT differs, new_sales, annual_sales) AS annual_sales, IF(open AND NOT differs, new_employees, employees) AS employees,
  IF(hit, new_year, year_opened) AS year_opened, IF(hit, new_phone, phone) AS phone
FROM joined
UNION ALL
SELECT (SELECT max(sk) FROM DIM_hand) + row_number() OVER (ORDER BY s.store_id), coalesce(j.version, 0) + 1,
  IF(j.version IS NULL, TIMESTAMP '1900-01-01 00:00:00Z', TIMESTAMP '2024-01-02 00:00:00Z'), TIMESTAMP '9999-12-31 00:00:00Z', s.*
FROM DIM_changes s LEFT JOIN (SELECT store_id, version, differs FROM joined WHERE open) j ON s.store_id = j.store_id
WHERE j.version IS NULL OR j.differs`

const tunedORCOptions = "OPTIONS ('orc.dictionary.key.threshold' = '0', 'orc.compression.zstd.level' = '1', 'orc.row.batch.size' = '256')"

// TestClusterPerformanceAndRecovery gives the figures of docs/spark.md. It asserts on results, and only logs times.
func TestClusterPerformanceAndRecovery(t *testing.T) {
	workers := strings.Fields(os.Getenv("SPARK_WORKER_PIDS"))
	if len(workers) < 2 {
		t.Skip("skipped, since it needs a cluster: run scripts/spark --workers 2 go test ./etl/store/spark -run Cluster -v -timeout 1h")
	}
	d := newSparkFixture(t, simpleSettings)
	setSource := func(table string) { d.setJob(storesJob + ", source: {table: " + d.table + table + "}") }
	d.runSQL("CREATE TABLE DIM_all USING ORC AS "+fmt.Sprintf(storesQuery, fmt.Sprintf("SELECT id, 9 AS change FROM range(0, %d, 1, 8)", *rowCount)),
		"CREATE TABLE DIM_changes USING ORC AS "+fmt.Sprintf(storesQuery,
			fmt.Sprintf("SELECT id * 50 + IF(id %% 10 = 9, %d, 0) AS id, id %% 10 AS change FROM range(0, %d, 1, 2)", *rowCount, *rowCount/50)))
	setSource("_all")
	t.Logf("the first load: %.1f s", measureSeconds(func() { d.runRequest(etl.Request{Job: d.job, LoadTime: "2024-01-01"}) }))
	d.runSQL("CREATE TABLE DIM_hand USING ORC AS SELECT * FROM DIM")
	setSource("_changes")

	binary := filepath.Join(t.TempDir(), "dimly")
	d.requireNoError(exec.Command("go", "build", "-o", binary, "dimly/cmd/dimly").Run())
	command := func() *exec.Cmd { return exec.Command(binary, "load", d.job.Path, "--at", "2024-01-02") }
	load := func() {
		if out, err := command().CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	undo := func() {
		_, err := d.undoLoad()
		d.requireNoError(err)
	}
	runBaseline := func(options string, settings ...string) float64 {
		d.runSQL("DROP TABLE IF EXISTS DIM_hand_next")
		return measureSeconds(func() {
			d.runSQL(append(settings, "CREATE TABLE DIM_hand_next USING ORC "+options+" AS "+baselineQuery)...)
		})
	}
	var baselineRatios, tunedRatios []float64
	for round := range *roundCount + 1 {
		baselineSeconds, loadSeconds := runBaseline(""), measureSeconds(load)
		tuned := runBaseline(tunedORCOptions, "SET spark.sql.files.maxPartitionBytes=48m", "SET spark.sql.orc.columnarReaderBatchSize=512")
		t.Logf("round %d: by hand %.1f s, dimly %.1f s, by hand with dimly's settings %.1f s", round, baselineSeconds, loadSeconds, tuned)
		undo()
		if round > 0 { // the first warms the JVMs up
			baselineRatios, tunedRatios = append(baselineRatios, loadSeconds/baselineSeconds), append(tunedRatios, loadSeconds/tuned)
		}
	}
	median := func(ratios []float64) float64 { return slices.Sorted(slices.Values(ratios))[len(ratios)/2] }
	t.Logf("the medians: %.2f times, and with the same settings %.2f", median(baselineRatios), median(tunedRatios))

	digest := func(table string) []string {
		return d.runSQL("SELECT count(*), count(DISTINCT sk), bit_xor(xxhash64(* EXCEPT (sk))) FROM " + table)
	}
	// runDuringWrite calls callback 3 s after a load has created its table. It ignores existing tables.
	runDuringWrite := func(callback func()) {
		before := d.listTables()
		for !slices.ContainsFunc(d.listTables(), func(name string) bool { return strings.HasPrefix(name, "__dimly_2_") && !slices.Contains(before, name) }) {
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(3 * time.Second)
		callback()
	}
	client := command()
	d.requireNoError(client.Start())
	runDuringWrite(func() { d.requireNoError(client.Process.Kill()) })
	d.assertError(client.Wait(), "killed")
	assertRows(t, "the view after a killed client", digest("DIM"), digest("DIM_hand")...)

	// The next load must take over the lock, and then loses a worker with its executor.
	client = command()
	t.Logf("the load after a killed client, with a killed worker: %.1f s", measureSeconds(func() {
		d.requireNoError(client.Start())
		group, _ := strconv.Atoi(workers[0])
		runDuringWrite(func() { d.requireNoError(syscall.Kill(-group, syscall.SIGKILL)) })
		d.requireNoError(client.Wait())
	}))
	assertRows(t, "the view after a killed worker", digest("DIM"), digest("DIM_hand_next")...)
}

func measureSeconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}
