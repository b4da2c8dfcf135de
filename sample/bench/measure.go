//go:build unix

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

// command is a process to measure, and its initial database.
type command struct {
	args                             []string
	stdin                            string
	stdoutPath                       string // a file; "" discards it
	databasePath, sourceDatabasePath string // before each run, db is replaced with a copy of sourceDatabasePath, or removed if that is ""
}

func (c command) withDatabase(db, from string) command {
	c.databasePath, c.sourceDatabasePath = db, from
	return c
}

type measurement struct {
	elapsedSeconds float64
	peakMB         int64
}

func (c command) measureRun() (measurement, error) {
	if c.databasePath != "" {
		if err := restoreDatabase(c.databasePath, c.sourceDatabasePath); err != nil {
			return measurement{}, err
		}
	}
	stdout, err := os.Create(cmp.Or(c.stdoutPath, os.DevNull))
	if err != nil {
		return measurement{}, err
	}
	defer stdout.Close()
	var stderr bytes.Buffer
	process := exec.Command(c.args[0], c.args[1:]...)
	process.Stdin, process.Stdout, process.Stderr = strings.NewReader(c.stdin), stdout, &stderr
	// On Linux a process inherits its parent's peak memory unless that is reset.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	syscall.Sync() // excludes the flushing of earlier writes from the measurement
	start := time.Now()
	if err := process.Run(); err != nil {
		return measurement{}, fmt.Errorf("%s: %w\n%s", strings.Join(c.args, " "), err, &stderr)
	}
	measured := measurement{elapsedSeconds: time.Since(start).Seconds()}
	if usage, ok := process.ProcessState.SysUsage().(*syscall.Rusage); ok {
		measured.peakMB = int64(usage.Maxrss) * 1024 / 1e6 //nolint:unconvert // Maxrss is int32 on some systems
		if runtime.GOOS == "darwin" {
			measured.peakMB /= 1024
		}
	}
	return measured, nil
}

func restoreDatabase(db, from string) error {
	if err := os.Remove(db); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if from == "" {
		return nil
	}
	return exec.Command("cp", from, db).Run()
}

func runCommands(commands ...command) error {
	for _, c := range commands {
		if _, err := c.measureRun(); err != nil {
			return err
		}
	}
	return nil
}

// measureInterleaved runs commands round-robin runCount times, and returns each one's median time and peak memory.
func (b *benchmarkRunner) measureInterleaved(commands ...command) ([]measurement, error) {
	measurements, seconds := make([]measurement, len(commands)), make([][]float64, len(commands))
	for range b.runCount {
		for i, c := range commands {
			measured, err := c.measureRun()
			if err != nil {
				return nil, err
			}
			seconds[i], measurements[i].peakMB = append(seconds[i], measured.elapsedSeconds), max(measurements[i].peakMB, measured.peakMB)
		}
	}
	for i := range measurements {
		slices.Sort(seconds[i])
		measurements[i].elapsedSeconds = seconds[i][b.runCount/2]
	}
	return measurements, nil
}

// verifyEqualOutput returns an error unless the finished commands wrote identical, non-empty output.
func verifyEqualOutput(commands ...command) error {
	var first uint64
	for i, c := range commands {
		f, err := os.Open(c.stdoutPath)
		if err != nil {
			return err
		}
		hash := xxh3.New()
		size, err := io.Copy(hash, f)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
		if i == 0 {
			first = hash.Sum64()
		}
		if size == 0 || hash.Sum64() != first {
			return fmt.Errorf("the result of %s is empty, or is not dimly's", strings.Join(c.args, " "))
		}
	}
	return nil
}
