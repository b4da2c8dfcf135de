package spark

import (
	"context"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// checkWidenedColumns refuses to widen an integer column if a double might round one of its values, stored or overwritten.
// The template "backing table" does the widening itself.
func (s *dimension) checkWidenedColumns(ctx context.Context) error {
	for _, c := range s.Columns {
		if c.StoredType != value.Integer {
			continue
		}
		rowCount, err := s.conn.queryInt(ctx, renderSQL("count long integers", widenParams{layout: s.layout, Column: c}))
		if err != nil {
			return err
		}
		if rowCount > 0 {
			return fault.New(fault.Refused, "the column has integers of more than 15 digits, which a decimal on Spark may round").
				WithLocation(s.Job.Database, 0).WithColumn(c.Name).WithSetting("type").WithHint("Keep the type integer, and add a new field for the decimals.")
		}
	}
	return nil
}

// widenParams holds the parameters of the template "count long integers".
type widenParams struct {
	*layout
	Column *column
}
