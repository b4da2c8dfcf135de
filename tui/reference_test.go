package tui_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dimly/tui/internal/driver"
)

// keyReference holds the lines of the key reference by heading.
type keyReference struct {
	titles []string
	lines  map[string][]string
}

func (r *keyReference) addActions(u *driver.Driver) {
	for _, group := range u.Model.ListHelpGroups() {
		for _, a := range group.Actions {
			line := "| `" + strings.ReplaceAll(a.FormatKeys(), " ", "` `") + "` | " + a.HelpText + " |"
			if r.lines[group.Title] == nil {
				r.titles = append(r.titles, group.Title)
			}
			if !slices.Contains(r.lines[group.Title], line) {
				r.lines[group.Title] = append(r.lines[group.Title], line)
			}
		}
	}
}

// TestKeyReference checks the end of the manual against the actions. The flag -update writes it.
func TestKeyReference(t *testing.T) {
	const marker = "<!-- Generated from the actions by: go test ./tui -run KeyReference -update -->\n"
	manual, err := filepath.Abs("../docs/workbench.md")
	if err != nil {
		t.Fatal(err)
	}
	r := &keyReference{lines: map[string][]string{}}
	visitEveryScreen(t, r.addActions)
	for _, sc := range listScreenCases() {
		t.Run(sc.name, func(t *testing.T) { r.addActions(sc.setUp(t)) })
	}
	introduction, _, _ := strings.Cut(driver.ReadFile(t, manual), marker)
	expected := introduction + marker
	first := strings.Split("Everywhere,In every grid,Start,Star,Inbox,Source,Prepare,Mapping,Control,Duplicates,Links,Preview,Load,Lookup,Versions,Rows,Journal", ",")
	for _, title := range append(first, r.titles...) {
		if lines := r.lines[title]; lines != nil {
			expected += "\n### " + title + "\n\n| Key | Does |\n|---|---|\n" + strings.Join(lines, "\n") + "\n"
			delete(r.lines, title)
		}
	}
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(manual, []byte(expected), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if driver.ReadFile(t, manual) != expected {
		t.Fatal("the key reference is out of date; run: go test ./tui -run KeyReference -update")
	}
}
