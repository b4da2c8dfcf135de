// Command screenshot records the program in an emulated terminal, and prints the README's animated SVG:
//
//	go run ./tui/internal/screenshot > docs/demo.svg
package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const terminalWidth, terminalHeight = 92, 24

// scriptStep sends keys and waits for expectedText. The frame is displayed for durationSeconds, or omitted if that is 0.
type scriptStep struct {
	keys, expectedText string
	durationSeconds    float64
}

func buildScript() []scriptStep {
	const enter, escape = "\r", "\x1b"
	return []scriptStep{
		{"", "Northbridge", 0},
		{"2  ", "Stonegate", 5},
		{"5 ", "lands in the middle", 4},
		{escape, "Try it yourself", 0},
		{"G" + enter, "Alder Cycles", 0},
		{"6", "193 new", 0},
		{"n" + enter, "Week 1 is in", 0},
		{"o", "stores_2024-12-30.csv", 0},
		{enter, "Northbridge → Bluewater", 4},
		{"n" + enter, "Week 2 is in", 0},
		{"n", "has 2 versions", 4},
		{"w", "= unchanged", 1.5},
		{"jjjj" + enter + "15", "12 → 15", 0},
		{enter, "overwritten", 2.5},
		{"p", "punch-through *", 2.5},
		{"i", "~ versioned", 3.5},
	}
}

func main() {
	if err := writeDemoSVG(); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func writeDemoSVG() error {
	dir, err := os.MkdirTemp("", "dimly-screenshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "dimly")
	if out, err := exec.Command("go", "build", "-o", binary, "dimly/cmd/dimly").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	demo := exec.Command(binary, "demo")
	demo.Env = []string{"TERM=xterm-256color", "HOME=" + dir, "TMPDIR=" + dir}
	frames, err := recordFrames(demo, buildScript())
	if err != nil {
		return err
	}
	_, err = os.Stdout.WriteString(renderSVG(frames, terminalWidth, terminalHeight))
	return err
}

func recordFrames(program *exec.Cmd, steps []scriptStep) ([]frame, error) {
	ptyFile, err := pty.StartWithSize(program, &pty.Winsize{Cols: terminalWidth, Rows: terminalHeight})
	if err != nil {
		return nil, err
	}
	defer func() { _, _, _ = program.Process.Kill(), program.Wait(), ptyFile.Close() }()
	terminal := vt.NewSafeEmulator(terminalWidth, terminalHeight)
	go func() { _, _ = io.Copy(terminal, ptyFile) }()
	go func() { _, _ = io.Copy(ptyFile, terminal) }() // key presses, and responses to terminal queries
	var frames []frame
	for _, s := range steps {
		terminal.SendText(s.keys)
		screen, err := waitForText(terminal, s.expectedText)
		if err != nil {
			return nil, err
		}
		if s.durationSeconds > 0 {
			frames = append(frames, frame{screen, s.durationSeconds})
		}
	}
	return frames, nil
}

// waitForText returns the styled screen once it contains text and is unchanged between two polls.
func waitForText(terminal *vt.SafeEmulator, text string) (string, error) {
	const pollInterval, maxAttempts = 400 * time.Millisecond, 50
	var screen string
	for range maxAttempts {
		time.Sleep(pollInterval)
		before := screen
		screen = terminal.Render()
		if screen == before && strings.Contains(ansi.Strip(screen), text) {
			return screen, nil
		}
	}
	return "", fmt.Errorf("the screen never showed %q:\n%s", text, ansi.Strip(screen))
}
