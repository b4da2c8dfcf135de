{{- /* The store job in set-based SQL, for either shell. It does not validate, log or allow an undo. */ -}}
{{- define "columns" -}}
store_id TEXT, name TEXT, business_type TEXT, bank TEXT, year_opened INTEGER, annual_sales INTEGER,
employees INTEGER, address TEXT, city TEXT, state TEXT, postal_code TEXT, phone TEXT
{{- end}}

{{if .IsDuckDB}}
CREATE TEMP VIEW today AS FROM read_csv('{{.FilePath}}', header = true, types = {postal_code: TEXT});
{{else}}
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -262144;
CREATE TEMP TABLE imported ({{template "columns"}});
.import --csv --skip 1 --schema temp '{{.FilePath}}' imported
CREATE TEMP VIEW today AS
SELECT store_id, name, business_type, nullif(bank, '') AS bank, year_opened, annual_sales, employees,
  address, city, state, postal_code, phone
FROM imported;
{{end}}

BEGIN;
{{if .IsFirstLoad}}
CREATE TABLE dim_store (
  {{if .IsDuckDB}}store_sk BIGINT, version INTEGER, valid_from TIMESTAMP, valid_to TIMESTAMP,
  {{else}}store_sk INTEGER PRIMARY KEY, version INTEGER, valid_from TEXT, valid_to TEXT,
  {{end}}{{template "columns"}});
INSERT INTO dim_store SELECT {{if .IsDuckDB}}row_number() OVER (){{else}}NULL{{end}}, 1, '1900-01-01', '9999-12-31', * FROM today;
{{if not .IsDuckDB}}CREATE INDEX by_store ON dim_store (store_id);{{end}}
{{else}}
CREATE TEMP TABLE changes AS
SELECT * FROM (
  SELECT t.*, d.store_sk AS was, d.version AS was_version,
    {{differ "name" "business_type" "bank" "address" "city" "state" "postal_code"}} AS moved,
    {{differ "annual_sales" "employees"}} AS updated,
    {{differ "year_opened" "phone"}} AS punched
  FROM today t LEFT JOIN dim_store d ON d.store_id = t.store_id AND d.valid_to = '9999-12-31')
WHERE moved OR updated OR punched;

UPDATE dim_store SET year_opened = c.year_opened, phone = c.phone
FROM changes c WHERE c.punched AND c.was IS NOT NULL AND c.store_id = dim_store.store_id;

UPDATE dim_store SET annual_sales = c.annual_sales, employees = c.employees
FROM changes c WHERE c.updated AND NOT c.moved AND c.was = dim_store.store_sk;

UPDATE dim_store SET valid_to = '{{.LoadDate}}' WHERE store_sk IN (SELECT was FROM changes WHERE moved);

INSERT INTO dim_store
SELECT {{if .IsDuckDB}}(SELECT max(store_sk) FROM dim_store) + row_number() OVER (){{else}}NULL{{end}},
  coalesce(was_version + 1, 1), CASE WHEN was IS NULL THEN '1900-01-01' ELSE '{{.LoadDate}}' END, '9999-12-31',
  store_id, name, business_type, bank, year_opened, annual_sales, employees, address, city, state, postal_code, phone
FROM changes WHERE moved;
{{end}}
COMMIT;
