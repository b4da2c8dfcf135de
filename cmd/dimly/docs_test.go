package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"dimly/sample"
)

func listCommands() []*cobra.Command {
	root := newRootCommand(&console{})
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return append(root.Commands(), root)
}

// A flag must be documented in its command's section, or in the section of shared flags.
func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	pageSize, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	shared, rest, _ := strings.Cut(string(pageSize), "\n## dimly\n")
	sections := map[string]string{}
	for section := range strings.SplitSeq("dimly\n"+rest, "\n## ") {
		title, body, _ := strings.Cut(section, "\n")
		sections[title] = body
	}
	flagName := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	for _, cmd := range listCommands() {
		section, ok := sections[cmd.CommandPath()]
		if !ok {
			t.Errorf("docs/commands.md has no section %q", "## "+cmd.CommandPath())
		}
		for _, flag := range flagName.FindAllStringSubmatch(cmd.Flags().FlagUsages(), -1) {
			if !regexp.MustCompile(flag[1] + "[ `\n]").MatchString(shared + section) {
				t.Errorf("docs/commands.md does not contain %s %s", cmd.CommandPath(), flag[1])
			}
		}
	}
}

// The examples are written for the sample's files, once its three weeks are loaded.
func TestHelpExamplesRun(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	for _, cmd := range listCommands() {
		if slices.Contains([]string{"completion", "demo", "import"}, cmd.Name()) { // the sample has no pipeline
			continue
		}
		t.Run(cmd.Name(), func(t *testing.T) {
			t.Parallel()
			if cmd.Example == "" {
				t.Fatal("no example")
			}
			script := exec.Command("sh", "-exc", "dimly load stores.yaml stores_*.csv --at-from-name\n"+strings.ReplaceAll(cmd.Example, "dimly demo", ""))
			script.Dir = t.TempDir()
			if err := sample.ExtractFiles(script.Dir); err != nil {
				t.Fatal(err)
			}
			if out, err := script.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out[max(0, len(out)-1000):])
			}
		})
	}
}
