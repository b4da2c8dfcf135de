table: stores
source: stores.csv
keys: [id]
fields: {city: insert, staff: {action: update, type: integer}, phone: punch-through, bank: insert}
missing_keys: close
current_flag: is_current
recent: 10d
