package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The tutorial's console blocks are run in order, and its yaml block is saved as job.yaml.
func TestTutorialMatchesCommandOutput(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	pageSize, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, block := range regexp.MustCompile("(?s)```(console|yaml)(\n.*?)\n```").FindAllStringSubmatch(string(pageSize), -1) {
		if block[1] == "yaml" {
			if err := os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(block[2]), 0o600); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for _, exchange := range strings.Split(block[2], "\n$ ")[1:] {
			command, displayed, _ := strings.Cut(exchange+"\n", "\n")
			if target, ok := strings.CutPrefix(command, "cd "); ok {
				dir = filepath.Join(dir, target)
				continue
			}
			shell := exec.Command("sh", "-c", command)
			shell.Dir = dir
			printed, err := shell.CombinedOutput()
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(displayed), "…\n", "(?:.*\n)+") + "$"
			if err != nil || !regexp.MustCompile(pattern).Match(printed) {
				t.Errorf("$ %s\nprinted (error: %v):\n%s\nbut the tutorial shows:\n%s", command, err, printed, displayed)
			}
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "facts.csv")); err != nil {
		t.Errorf("the tutorial did not reach the facts: %v", err)
	}
}
