package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strings"
)

var bars = []struct {
	label  string
	figure figure
}{
	{"atomic.Int64.Add", figure{"mysql-8.4", "Counter/stored", "ns/op:atomic"}},
	{"seqplugin Counter.Next", figure{"mysql-8.4", "Counter/stored", "ns/op"}},
	{"seqplugin Next", figure{"mysql-8.4", "Generators/UUIDv7", "ns/op"}},
	{"seqplugin NextString", figure{"mysql-8.4", "NextString/8-digits", "ns/op"}},
	{"xid, as a string", figure{"mysql-8.4", "NextString/8-digits", "ns/op:xid"}},
	{"UUIDv7", figure{"mysql-8.4", "Generators/UUIDv7", "ns/op:UUIDv7"}},
	{"snowflake", figure{"mysql-8.4", "Generators/snowflake", "ns/op:snowflake"}},
	{"mutex with a step of 1000", figure{"mysql-8.4", "Mutex", "ns/op:step-1000"}},
	{"sonyflake", figure{"mysql-8.4", "Generators/sonyflake", "ns/op:sonyflake"}},
	{"PostgreSQL nextval", figure{"postgres-18", "Native", "ns/op:nextval"}},
	{"MariaDB NEXTVAL", figure{"mariadb", "Native", "ns/op:NEXTVAL"}},
	{"MySQL AUTO_INCREMENT", figure{"mysql-8.4", "Native", "ns/op:AUTO_INCREMENT"}},
}

const left, top, rowHeight, perDecade = 190, 44, 24, 76

// draw writes a bar chart of the time per number, as an SVG.
func (r *results) draw(file string) error {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="740" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Time per number on one goroutine (logarithmic scale; shorter is better)</text>
`, top+len(bars)*rowHeight+8)
	for i, bar := range bars {
		if r.rounds[bar.figure] == nil {
			return fmt.Errorf("no result for %v", bar.figure)
		}
		ns := median(r.rounds[bar.figure])
		y, width, colour := top+i*rowHeight, perDecade*math.Log10(ns), "#a8b1ba"
		if strings.HasPrefix(bar.label, "seqplugin") {
			colour = "#0b6bcb"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+
			`<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			left-8, y+13, bar.label, left, y, width, colour, left+width+6, y+13, bar.figure.text(ns))
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
