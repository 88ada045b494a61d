package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	runner "cassbridge/bridge/run"
)

const (
	eraseLine   = "\r\x1b[K"
	barWidth    = 20
	redrawEvery = 100 * time.Millisecond
)

// progressBar redraws one line of a terminal. Anywhere else it prints nothing, so logs stay clean.
type progressBar struct {
	terminal       *os.File
	started, drawn time.Time
}

func newProgressBar(out io.Writer, firstStep string) *progressBar {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar := &progressBar{terminal: file}
		bar.draw(firstStep)
		return bar
	}
	return &progressBar{}
}

func (b *progressBar) update(progress runner.Progress) {
	now := time.Now()
	if b.started.IsZero() {
		b.started = now
	}
	if b.terminal != nil && (now.Sub(b.drawn) >= redrawEvery || progress.Done > 0.9999) {
		b.drawn = now
		b.draw(progressLine(progress, now.Sub(b.started)))
	}
}

func progressLine(progress runner.Progress, elapsed time.Duration) string {
	filled := int(progress.Done*barWidth + 0.5)
	line := fmt.Sprintf("[%s%s] %3.0f%%  %s rows", strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled),
		100*progress.Done, humanize.Comma(progress.Rows))
	if progress.Done > 0 && elapsed > 0 {
		left := time.Duration(float64(elapsed) * (1 - progress.Done) / progress.Done)
		line += fmt.Sprintf("  %s rows/s  %s left", humanize.Comma(int64(float64(progress.Rows)/elapsed.Seconds())), left.Round(time.Second))
	}
	return line
}

// draw leaves the cursor at the line's start, where a warning may overwrite it.
func (b *progressBar) draw(line string) {
	if width, _, err := term.GetSize(int(b.terminal.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)] // A line that wraps cannot be redrawn.
	}
	fmt.Fprint(b.terminal, eraseLine, line, "\r")
}

func (b *progressBar) erase() {
	if b.terminal != nil {
		fmt.Fprint(b.terminal, eraseLine)
	}
}

// count spells "1 row" and "1,000 rows".
func count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, noun+"s")
}

func pace(rows int64, seconds float64) string {
	return fmt.Sprintf("in %.1f s (%s rows/s)", seconds, humanize.Comma(int64(math.Ceil(float64(rows)/seconds))))
}
