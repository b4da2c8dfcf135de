# A zipper table: each day's file holds only the users who are new or changed.
#   dimly load users.yaml users_*.csv --at-from-name
database: warehouse.db
table: dim_user
source: users_2017-01-01.csv

keys: [user_id]
fields:
  phone: insert

# Whole days, both ends inclusive: the old version ends the day before the new one starts.
intervals: daily
# A user's first version starts on the day they appear.
first_version_from: effective-date
valid_from: start_date
valid_to: end_date
unknown_row: false
