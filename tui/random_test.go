package tui_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

var seedCount = flag.Int("seeds", 9, "how many runs of random keys to make")

// TestRandomKeys sends random keys, clicks and resizes while tasks complete in random order. The driver fails on a panic,
// and on a frame that does not fill the terminal exactly.
func TestRandomKeys(t *testing.T) {
	starts := []func(*testing.T) *driver.Driver{
		openThreeWeeks, setUpOpenPath(week1File, ""), setUpOpenPath("latin.csv", ""), setUpOpenPath("stores.ktr", ""), openLookup, openMixedInbox,
		func(t *testing.T) *driver.Driver { return driver.Start(t, tui.Options{IsDemo: true}) },
		setUpLoadedFacts("orders.yaml", "5"), openStarWithLateFile,
	}
	for seed := range *seedCount {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Setenv("TMPDIR", t.TempDir())
			setUpFixture(t)
			u, random := starts[seed%len(starts)](t), rand.New(rand.NewPCG(uint64(seed), 0))
			for range 400 {
				if strings.Contains(u.GetScreenText(), "▌ ../") { // the test must stay in its temporary directory
					u.PressKeys("esc")
				}
				sendRandomInput(u, random)
			}
			u.ResumeTasks()
		})
	}
}

func sendRandomInput(u *driver.Driver, random *rand.Rand) {
	randomChoice := func(from ...string) string { return from[random.IntN(len(from))] }
	position := tea.Mouse{X: random.IntN(100), Y: random.IntN(30), Button: tea.MouseLeft}
	switch n := random.IntN(100); {
	case n < 2:
		u.ResizeTerminal(40+random.IntN(130), 12+random.IntN(40))
	case n < 4:
		u.PauseTasks()
	case n < 10:
		u.RunTask(random.IntN(100))
	case n < 16:
		u.ResumeTasks()
	case n < 22:
		u.SendMessage(tea.MouseClickMsg(position))
	case n < 24:
		position.Button = tea.MouseWheelDown
		u.SendMessage(tea.MouseWheelMsg(position))
	case n < 27:
		u.SendMessage(tea.PasteMsg{Content: randomChoice("2025-01-13", "店\u202e\x1b[2J", "name", "select 1", "a\nb", "bank: res")})
	case n < 55:
		u.PressKeys(randomChoice("enter", "enter", "esc", "down", "down", "up", "tab", "backspace"))
	default:
		var keys []string
		for _, a := range u.Model.ListActions() {
			keys = append(keys, a.Keys...)
		}
		// In a path input, these characters could leave the temporary directory.
		u.PressKeys(randomChoice(slices.DeleteFunc(keys, func(key string) bool { return strings.ContainsAny(key, `/\.~`) })...))
	}
}
