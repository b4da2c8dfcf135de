# A store dimension, loaded each week from a full extract.
#   dimly load stores.yaml stores_*.csv --at-from-name
database: warehouse.db
table: dim_store
source: stores_2024-12-23.csv

keys:
  - {name: store_id, type: integer}

fields:
  # Insert: a change ends the open version and starts a new one.
  name: insert
  bank: insert
  address: insert
  city: insert
  kind: insert
  # Update: a change overwrites the open version, and earlier ones keep what they had.
  employees: {action: update, type: integer}
  orders: {action: update, type: integer}
  # This one follows load_date. As Insert it would give every store a new version each January.
  years_open: {action: update, type: integer}
  # Punch-through: a change overwrites every version, as a correction should.
  year_opened: {action: punch-through, type: integer}
  phone: punch-through

current_flag: is_current
# Each extract lists every store, so one that is missing has closed.
missing_keys: close

# Steps prepare the rows, in this order, before they are mapped.
steps:
  - filter: kind != "Warehouse"
  - replace: {column: address, find: '\bSt\.?$', with: Street, regex: true}
  - replace: {column: address, find: 'No. ', with: '#'}
  - formula: {years_open: year(load_date) - year_opened}
  - lookup: {file: orders.csv, match: store_id, count: orders}
  # A store that was registered twice keeps the registration that has orders.
  - dedupe: {by: [name], match: normalized, protect: orders > 0, keep: [most-complete, first]}
  # Misspelt names are only suggested. See them with: dimly dedupe stores.yaml
  - dedupe: {by: [name], match: similar, keep: [most-complete, first]}
