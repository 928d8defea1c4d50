// Command chart draws the time per number from benchstat's CSV, as an SVG.
package main

import (
	"encoding/csv"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"time"
)

var bars = []struct {
	label, figure string
	ours          bool
}{
	{"atomic.Int64.Add", "Counter/1-goroutines/atomic:peer-ns/op", false},
	{"seqplugin Counter.Next", "Counter/1-goroutines/atomic:ns/op", true},
	{"seqplugin Next", "Next/UUIDv7:ns/op", true},
	{"seqplugin NextString", "NextString/8-digits/xid:ns/op", true},
	{"xid, as a string", "NextString/8-digits/xid:peer-ns/op", false},
	{"UUIDv7", "Next/UUIDv7:peer-ns/op", false},
	{"snowflake", "Next/snowflake:peer-ns/op", false},
	{"mutex with a step of 1000", "Next/mutex-step-1000:peer-ns/op", false},
	{"sonyflake", "Next/sonyflake:peer-ns/op", false},
	{"MariaDB NEXTVAL", "OnMariaDB/NEXTVAL:peer-ns/op", false},
	{"AUTO_INCREMENT", "Next/AUTO_INCREMENT:peer-ns/op", false},
}

const left, top, rowHeight, perDecade = 190, 44, 24, 76

func main() {
	reader := csv.NewReader(os.Stdin)
	reader.FieldsPerRecord = -1
	records, err := reader.ReadAll()
	if err != nil {
		log.Fatal(err)
	}
	medians := map[string]string{}
	for _, record := range records {
		if len(record) > 1 {
			medians[record[0]] = record[1]
		}
	}

	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" width="740" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Time per number on one goroutine (logarithmic scale; shorter is better)</text>
`, top+len(bars)*rowHeight+8)
	for i, bar := range bars {
		ns, err := strconv.ParseFloat(medians[bar.figure], 64)
		if err != nil {
			log.Fatalf("no result for %s: %v", bar.figure, err)
		}
		y, width, colour := top+i*rowHeight, perDecade*math.Log10(ns), "#a8b1ba"
		if bar.ours {
			colour = "#0b6bcb"
		}
		threeDigits := time.Duration(math.Pow(10, math.Floor(math.Log10(ns))-2))
		fmt.Printf(`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%v</text>`+"\n",
			left-8, y+13, bar.label, left, y, width, colour, left+width+6, y+13, time.Duration(math.Round(ns)).Round(threeDigits))
	}
	fmt.Println("</svg>")
}
