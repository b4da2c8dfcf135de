table: users
source: users.csv
keys: [id]
fields: {plan: insert, visits: update}
effective_date: modified
intervals: daily
missing_keys: close
delete_when: op == "D"
first_version_from: effective-date
