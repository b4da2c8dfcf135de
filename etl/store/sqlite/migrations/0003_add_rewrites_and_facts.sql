-- Format 3 adds rebuilds, retractions, more actions and fact tables, which an older dimly would misread.
UPDATE _dimly_format SET format = 3;

-- A fact table has a row in _dimly_dimensions too. This table has one row for each of its links to a dimension.
CREATE TABLE _dimly_links (fact INTEGER NOT NULL, key_column TEXT NOT NULL, dimension INTEGER NOT NULL,
  link TEXT NOT NULL, PRIMARY KEY (fact, key_column));

-- The inferred members. A row remains when its placeholder ends, so that the natural key can get that technical key back.
CREATE TABLE _dimly_inferred (dimension INTEGER NOT NULL, sk INTEGER NOT NULL, natural_key BLOB NOT NULL,
  is_placeholder INTEGER NOT NULL, edited_cells BLOB, PRIMARY KEY (dimension, sk), UNIQUE (dimension, natural_key)) WITHOUT ROWID;

CREATE INDEX _dimly_placeholders ON _dimly_inferred (dimension, sk) WHERE is_placeholder;

-- The years that each load of a fact table needs of a calendar. A row with fact 0 says that dimly added that year.
CREATE TABLE _dimly_calendars (calendar TEXT NOT NULL COLLATE NOCASE, year INTEGER NOT NULL, fact INTEGER NOT NULL,
  load INTEGER NOT NULL, PRIMARY KEY (calendar, year, fact, load)) WITHOUT ROWID;
