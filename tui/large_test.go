package tui_test

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/tui"
)

var largeRowCount = flag.Int("rows", 1_000_000, "the size of BenchmarkLargeData's large file")

// asyncDriver runs a workbench as Bubble Tea does, with tasks on background goroutines.
type asyncDriver struct {
	*tui.Model
	rowCount     int
	messages     chan tea.Msg
	pendingCount int
	screenText   string
}

func startAsyncDriver(b *testing.B, path string, rows int) *asyncDriver {
	l := &asyncDriver{Model: tui.New(b.Context(), tui.Options{Path: path}, time.Now), rowCount: rows, messages: make(chan tea.Msg, 256)}
	l.startTask(l.Init())
	l.sendMessage(tea.WindowSizeMsg{Width: 80, Height: 24})
	return l
}

func (l *asyncDriver) startTask(cmd tea.Cmd) {
	if cmd != nil {
		l.pendingCount++
		go func() { l.messages <- cmd() }()
	}
}

func (l *asyncDriver) sendMessage(msg tea.Msg) {
	if batch, ok := msg.(tea.BatchMsg); ok {
		for _, cmd := range batch {
			l.startTask(cmd)
		}
		return
	}
	_, cmd := l.Update(msg)
	l.startTask(cmd)
	l.screenText = ansi.Strip(l.View().Content)
}

func (l *asyncDriver) pressKey(key rune) *asyncDriver {
	l.sendMessage(tea.KeyPressMsg{Code: key})
	return l
}

// waitForText processes messages until the screen contains text or, if text is "", until no task is pending.
func (l *asyncDriver) waitForText(b *testing.B, text string) *asyncDriver {
	for text == "" || !strings.Contains(l.screenText, text) {
		if l.pendingCount == 0 {
			if text != "" {
				b.Fatalf("the screen does not contain %q:\n%s", text, l.screenText)
			}
			break
		}
		l.pendingCount--
		l.sendMessage(<-l.messages)
	}
	return l
}

// createLoadedStores writes and loads a file with the given row count, and returns its directory.
func createLoadedStores(b *testing.B, rows int) string {
	dir := b.TempDir()
	file, err := os.Create(filepath.Join(dir, "stores.csv"))
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "id,name,bank,opened")
	for i := 1; i <= rows; i++ {
		fmt.Fprintf(out, "%d,Store %d.,Bank %d,%d\n", i, i, i%7, 1950+i%70)
	}
	j := job.New()
	j.Dir, j.Table, j.Source.Path = dir, "dim_store", "stores.csv"
	j.Keys = []job.Column{{Name: "id", Type: "integer"}}
	for _, name := range []string{"name", "bank", "opened"} {
		j.Fields = append(j.Fields, job.Column{Name: name, Type: "text", Action: job.Insert})
	}
	for _, err := range []error{out.Flush(), file.Close(), j.Save(filepath.Join(dir, "job.yaml"))} {
		if err != nil {
			b.Fatal(err)
		}
	}
	report, err := etl.Load(b.Context(), etl.Request{Job: j})
	if err != nil {
		b.Fatal(err)
	}
	_ = report.Close()
	return dir
}

// BenchmarkLargeData measures each action, from key press to rendered rows, on 1,000 rows and on -rows rows. The sizes are
// interleaved so that noise affects both. It reports both medians and their ratio.
func BenchmarkLargeData(b *testing.B) {
	sizes := [2]int{1000, *largeRowCount}
	dirs := [2]string{createLoadedStores(b, sizes[0]), createLoadedStores(b, sizes[1])}
	compare := func(name string, act func(b *testing.B, size int) (after func())) {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for b.Loop() {
				for size := range sizes {
					startTime := time.Now()
					after := act(b, size)
					times[size] = append(times[size], time.Since(startTime))
					after()
				}
			}
			median := func(all []time.Duration) float64 {
				return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times[0]), "small-ms")
			b.ReportMetric(median(times[1]), "large-ms")
			b.ReportMetric(median(times[1])/median(times[0]), "ratio")
		})
	}
	store := func(n int) string { return fmt.Sprintf("Store %d.", n) }
	for _, screen := range []struct{ name, file string }{{"source", "job.yaml"}, {"versions", "warehouse.db"}} {
		open := func(size int) *asyncDriver {
			return startAsyncDriver(b, filepath.Join(dirs[size], screen.file), sizes[size])
		}
		compare(screen.name+"/open", func(b *testing.B, size int) func() { return open(size).waitForText(b, store(1)).Close })
		indexed := [2]*asyncDriver{open(0).waitForText(b, ""), open(1).waitForText(b, "")}
		compareIndexed := func(name string, act func(*testing.B, *asyncDriver)) {
			compare(screen.name+"/"+name, func(b *testing.B, size int) func() {
				act(b, indexed[size])
				return func() { indexed[size].waitForText(b, "").pressKey('g').waitForText(b, "") }
			})
		}
		compareIndexed("scroll", func(b *testing.B, l *asyncDriver) {
			for range 150 {
				l.pressKey('j')
			}
			l.waitForText(b, store(151))
		})
		compareIndexed("end", func(b *testing.B, l *asyncDriver) { l.pressKey('G').waitForText(b, store(l.rowCount)) })
		if screen.name == "versions" {
			compareIndexed("history", func(b *testing.B, l *asyncDriver) {
				l.pressKey('G').waitForText(b, fmt.Sprintf(" %d has 1 version", l.rowCount))
			})
		}
		indexed[0].Close()
		indexed[1].Close()
	}
}
