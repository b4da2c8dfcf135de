# The orders, as facts. Each gets the version of its store that was valid on the order's date.
#   dimly run
# Load the later weeks of stores afterwards, and the orders follow:
#   dimly load stores.yaml stores_*.csv --at-from-name
kind: fact
database: warehouse.db
table: fact_orders
source: orders.csv

keys:
  - {name: order_id, type: integer}

event_date: order_date

fields:
  store_id: {type: integer}
  order_date: {type: date}
  amount: {type: decimal}

dimensions:
  store_sk: {job: stores.yaml, match: store_id}
  date_key: {calendar: dim_date}
