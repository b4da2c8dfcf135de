package etl_test

import (
	"fmt"
	"testing"

	"dimly/etl"
)

func TestForcedUndoLeavesValidHistory(t *testing.T) {
	edits := []string{
		"UPDATE dim SET version = version + 5",
		"UPDATE dim SET cur = 1 - cur",
		"UPDATE dim SET valid_from = '2024-01-15' WHERE id = 'a' AND version = 3",
		"UPDATE dim SET valid_to = '2024-05-01', cur = 0 WHERE id = 'b'; INSERT INTO dim VALUES (99, 2, '2024-05-01', '9999-12-31', 'b', 'z', 1)",
		"UPDATE dim SET valid_to = '2024-05-01', cur = 0 WHERE id = 'a' AND cur; INSERT INTO dim VALUES (99, 5, '2024-05-01', '9999-12-31', 'a', 'z', 1)",
	}
	for version := 1; version <= 4; version++ {
		edits = append(edits, fmt.Sprintf("DELETE FROM dim WHERE id = 'a' AND version = %d", version))
	}
	for _, lastTime := range []string{"2024-04-01", "2024-02-15"} {
		for _, edit := range edits {
			t.Run(lastTime+" "+edit, func(t *testing.T) {
				w := newFixture(t, "keys: [id], fields: {v: insert}, current_flag: cur")
				for month := 1; month <= 3; month++ {
					w.loadLines(fmt.Sprintf("2024-%02d-01", month), fmt.Sprintf("id,v a,%d", month))
				}
				w.loadLines(lastTime, "id,v a,4 b,1")
				w.runSQL(edit)
				for range 4 {
					_, err := etl.Undo(t.Context(), w.job, etl.UndoOptions{IsForced: true})
					w.requireNoError(err)
					w.assertNoViolations()
				}
			})
		}
	}
}
