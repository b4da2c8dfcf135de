package project_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample"
)

func assertProjectTables(t *testing.T, location string, expected ...string) *etl.Project {
	t.Helper()
	p, err := etl.ReadProject(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	var actual []string
	for _, table := range p.Tables {
		text := fmt.Sprint(table.Name, " filled=", table.RowCount > 0, " pending=", len(table.PendingFiles), " ", table.Err)
		for _, link := range table.Links {
			text += " " + p.Tables[link.TableIndex].Name
		}
		actual = append(actual, text)
	}
	if !slices.Equal(actual, expected) {
		t.Fatalf("got %q, expected %q", actual, expected)
	}
	return p
}

func TestProjectListsSampleStarBeforeAndAfterRun(t *testing.T) {
	directory := t.TempDir()
	if err := sample.ExtractFiles(directory); err != nil {
		t.Fatal(err)
	}
	p := assertProjectTables(t, directory, "dim_store filled=false pending=1 <nil>", "dim_user filled=false pending=1 <nil>",
		"fact_orders filled=false pending=1 <nil> dim_store dim_date", "dim_date filled=false pending=0 <nil>")
	if _, err := etl.RunProject(t.Context(), p, etl.RunOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, location := range []string{directory, filepath.Join(directory, "warehouse.db")} {
		assertProjectTables(t, location, "dim_store filled=true pending=0 <nil>", "dim_user filled=true pending=0 <nil>",
			"fact_orders filled=true pending=0 <nil> dim_store dim_date", "dim_date filled=true pending=0 <nil>")
	}

	stores, err := job.Read(filepath.Join(directory, sample.StoresJobFile))
	if err != nil {
		t.Fatal(err)
	}
	dimension, err := etl.Open(stores)
	if err != nil {
		t.Fatal(err)
	}
	examples, err := dimension.ListExamples(t.Context(), "2025-01-01")
	if err != nil {
		t.Fatal(err)
	}
	star, rowCount := examples[len(examples)-1], 0
	err = etl.RunQuery(t.Context(), stores, star.SQL, func([]string) {}, func([]value.Value) error {
		rowCount++
		return nil
	})
	if err != nil || rowCount != 541 || !strings.Contains(star.Title, "fact_orders") {
		t.Errorf("%s gave %d rows, error %v", star.Title, rowCount, err)
	}
}
