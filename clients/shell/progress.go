package shell

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dustin/go-humanize"
)

const (
	barCells = 30
	// A count of rows shows after quietTime, so that a quick query does not flicker.
	quietTime, redrawTime = 500 * time.Millisecond, 100 * time.Millisecond
)

// A progressLine is the last line of standard error, if that is a terminal.
type progressLine struct {
	began, drawn time.Time
}

func (p *progressLine) draw(text string) {
	if isTerminal(os.Stderr) {
		p.drawn = time.Now()
		fmt.Fprintf(os.Stderr, "\r%s  %.1f s\x1b[K", text, time.Since(p.began).Seconds())
	}
}

func (p *progressLine) bar(fraction float64) {
	full := max(0, min(int(fraction*barCells), barCells))
	p.draw(fmt.Sprintf("[%-*s] %2.0f%%", barCells, strings.Repeat("#", full), 100*fraction))
}

func (p *progressLine) erase() {
	if !p.drawn.IsZero() {
		p.drawn = time.Time{}
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// countedRows shows how far a result has come, which the server cannot know.
type countedRows struct {
	array.RecordReader
	line *progressLine
	rows int64
}

func (c *countedRows) Next() bool {
	if time.Since(c.line.began) > quietTime && time.Since(c.line.drawn) > redrawTime {
		c.line.draw(humanize.Comma(c.rows) + " rows written")
	}
	if !c.RecordReader.Next() {
		return false
	}
	c.rows += c.RecordBatch().NumRows()
	return true
}
