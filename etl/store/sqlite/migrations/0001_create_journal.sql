CREATE TABLE _dimly_format (format INTEGER NOT NULL);

INSERT INTO _dimly_format VALUES (1);

CREATE TABLE _dimly_dimensions (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE,
  last_key INTEGER NOT NULL, revision INTEGER NOT NULL, edits INTEGER NOT NULL, state TEXT NOT NULL);

CREATE TABLE _dimly_loads (dimension INTEGER NOT NULL, load INTEGER NOT NULL,
  summary TEXT NOT NULL, job TEXT NOT NULL, PRIMARY KEY (dimension, load));

CREATE TABLE _dimly_parts (dimension INTEGER NOT NULL, load INTEGER NOT NULL, kind TEXT NOT NULL,
  part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (dimension, load, kind, part));

CREATE TABLE _dimly_prints (dimension INTEGER NOT NULL, segment INTEGER NOT NULL, load INTEGER NOT NULL,
  dead BLOB NOT NULL, prints BLOB NOT NULL, PRIMARY KEY (dimension, segment));
