package tui_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/sample"
	"dimly/tui/internal/driver"
)

// TestRandomKeysInTheStepScreens covers the nested pages of Prepare and Duplicates, which TestRandomKeys rarely reaches.
// Afterwards no task may be pending, and a saved job must be readable.
func TestRandomKeysInTheStepScreens(t *testing.T) {
	starts := []string{"2", "2 j j j j enter j j enter a", "5", "3 j j K k k i 5"}
	for seed := range max(*seedCount*2/3, len(starts)) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			driver.SetUpDirectory(t, nil)
			if err := sample.ExtractFiles("."); err != nil {
				t.Fatal(err)
			}
			start, random := starts[seed%len(starts)], rand.New(rand.NewPCG(uint64(seed), 1))
			u := driver.OpenPath(t, sample.StoresJobFile).PressKeys(start)
			stepKey := "2"
			if strings.HasSuffix(start, "5") {
				stepKey = "5"
			}
			for range 200 {
				if title := u.Model.ListHelpGroups()[0].Title; strings.Contains(u.GetScreenText(), "▌ ../") {
					u.PressKeys("esc")
				} else if !strings.HasPrefix(title, "Prepare") && title != "Duplicates" {
					u.PressKeys("esc " + stepKey)
				}
				if screenActions := u.Model.ListHelpGroups()[0].Actions; len(screenActions) > 0 && random.IntN(3) == 0 {
					u.PressKeys(screenActions[random.IntN(len(screenActions))].Keys[0])
				} else {
					sendRandomInput(u, random)
				}
			}
			u.ResumeTasks().AssertNotContains("… updating", "Looking for duplicates")
			if strings.Contains(u.PressKeys("esc ctrl+s").GetScreenText(), "✓ Saved") {
				if _, err := job.Read(sample.StoresJobFile); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
